// Ops that combine many elements into each result.

def Dtf_MatmulOp : Dtf_InferredOp<"matmul",
    [AllElementTypesMatch<["a", "b"]>, Dtf_OwnSizes, Dtf_OwnSharding, Dtf_OwnWork, Dtf_NoAliasing,
     Dtf_OwnGradient, Dtf_GpuKernelForFloats, Dtf_Decomposes]> {
  let summary = "The product of the matrices in the last two dimensions";
  let description = "The dimensions before those broadcast.";
  let arguments = (ins Dtf_NumberTensor:$a, Dtf_NumberTensor:$b, UnitAttr:$transpose_a,
                       UnitAttr:$transpose_b);
  let results = (outs Dtf_NumberTensor:$result);
  let assemblyFormat =
      "$a (`transposed` $transpose_a^)? `,` $b (`transposed` $transpose_b^)?" # Placement
      # "`:` custom<Signature>(type($a), type($b), type($result))";
}

def Dtf_WideningMatmulOp : Dtf_InferredOp<"widening_matmul",
    [Dtf_OwnSizes, Dtf_OwnSharding, Dtf_OwnWork, Dtf_NoAliasing, Dtf_NoGradient, Dtf_CpuOnly]> {
  let summary = "A `dtf.matmul` of narrow numbers by one matrix, whose sums have 32 bits";
  let description = [{
    Two operands of f16, or two of bf16, give f32. A ui8 and an i8 give i32. Only a matrix may be
    transposed. Created by `dtf-decompose` and by the ONNX front end.
  }];
  let arguments = (ins RankedTensorOf<[F16, BF16, UI8]>:$a, 2DTensorOf<[F16, BF16, I8]>:$b,
                       UnitAttr:$transpose_a, UnitAttr:$transpose_b);
  let results = (outs RankedTensorOf<[F32, I32]>:$result);
  let assemblyFormat =
      "$a (`transposed` $transpose_a^)? `,` $b (`transposed` $transpose_b^)?" # Placement
      # "`:` functional-type(operands, results)";
}

def Dtf_ReduceOp : Dtf_InferredOp<"reduce",
    [Dtf_SizesOfMovedAxes, Dtf_OwnSharding, Dtf_WorkPerElement<1>, Dtf_NoAliasing, Dtf_OwnGradient,
     Dtf_GpuKernel, Dtf_Decomposes, Dtf_FusesProducers]> {
  let summary = "Combines the elements along some axes, which go";
  let description = "The order is unspecified. On bools, `max` is any and `min` is all.";
  let arguments = (ins Dtf_Reduction:$reduction, Dtf_PlainTensor:$input, DenseI64ArrayAttr:$axes);
  let results = (outs Dtf_PlainTensor:$result);
  let assemblyFormat = "$reduction $input `axes` $axes" # InputToResult;
  let hasFolder = 1;
}

class Dtf_ArgOp<string mnemonic, string opSummary> : Dtf_InferredOp<mnemonic,
    [Dtf_OpaqueSizes, Dtf_OwnSharding, Dtf_SerialWork, Dtf_NoAliasing, Dtf_ZeroGradient, Dtf_GpuKernel,
     Dtf_Decomposes]> {
  let summary = opSummary;
  let description = "NaNs are passed over.";
  let arguments = (ins Dtf_NumberTensor:$input, I64Attr:$axis);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "$input `axis` $axis" # InputToResult;
}

def Dtf_ArgMaxOp : Dtf_ArgOp<"argmax", "The index of the first largest element along an axis">;
def Dtf_ArgMinOp : Dtf_ArgOp<"argmin", "The index of the first smallest element along an axis">;

def Dtf_SoftmaxWork : Dtf_WorkPerElement<30>;

class Dtf_RowOp<string mnemonic, string opSummary> : Dtf_InferredOp<mnemonic,
    [Dtf_SizesOfInput, Dtf_ShardsAllButLastAxis, Dtf_SoftmaxWork, Dtf_NoAliasing, Dtf_OwnGradient,
     Dtf_GpuKernel, Dtf_Decomposes, Dtf_FusesProducers]> {
  let summary = opSummary;
  let arguments = (ins Dtf_FloatTensor:$input);
  let results = (outs Dtf_FloatTensor:$result);
  let assemblyFormat = "$input" # InputToResult;
}

def Dtf_SoftmaxOp : Dtf_RowOp<"softmax", "exp(x) / sum(exp(x)) along the last axis, without overflow">;
def Dtf_LogSoftmaxOp : Dtf_RowOp<"log_softmax", "log(softmax(x)), without underflow">;

def Dtf_CrossEntropyOp : Dtf_InferredOp<"cross_entropy",
    [AllElementTypesMatch<["logits", "labels"]>, Dtf_OwnSizes, Dtf_OwnSharding, Dtf_SoftmaxWork, Dtf_NoAliasing,
     Dtf_OwnGradient, Dtf_GpuKernel, Dtf_Decomposes]> {
  let summary = "-sum(labels * log_softmax(logits)) along the last axis";
  let arguments = (ins Dtf_FloatTensor:$logits, Dtf_FloatTensor:$labels);
  let results = (outs Dtf_FloatTensor:$result);
  let assemblyFormat = "operands" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_ScanOp : Dtf_Op<"scan",
    [Pure, AllTypesMatch<["input", "result"]>, Dtf_SizesOfInput, Dtf_OwnSharding, Dtf_SerialWork,
     Dtf_NoAliasing, Dtf_OwnGradient, Dtf_GpuKernel, Dtf_Decomposes]> {
  let summary = "The running `sum` or `product` along an axis";
  let description = "An `exclusive` one leaves out each position's own element.";
  let arguments = (ins Dtf_Reduction:$reduction, Dtf_NumberTensor:$input, I64Attr:$axis,
                       UnitAttr:$exclusive, UnitAttr:$reverse);
  let results = (outs Dtf_NumberTensor:$result);
  let assemblyFormat = "$reduction $input `axis` $axis (`exclusive` $exclusive^)? (`reverse` $reverse^)?"
      # Placement # "`:` type($input)";
  let hasVerifier = 1;
}

def Dtf_TopKOp : Dtf_InferredOp<"top_k",
    [Dtf_OwnSizes, Dtf_ShardsAllButLastAxis, Dtf_SerialWork, Dtf_NoAliasing, Dtf_ZeroGradient,
     Dtf_GpuKernelWithSizes]> {
  let summary = "The indices of the `count` largest elements along the last axis, largest first";
  let description = "Equal elements keep their order, and a NaN is the largest. `dtf.gather` gives the values.";
  let arguments = (ins Dtf_NumberTensor:$input, Dtf_Size:$count);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "$input `,` $count" # InputToResult;
}

// Instructions.

def : Dtf_Instruction<Dtf_MatmulOp, (ins Dtf_SteadyWeights:$steady_weights)>;
def : Dtf_Instruction<Dtf_WideningMatmulOp,
    (ins Dtf_SteadyWeights:$steady_weights, Dtf_TakesBFloats:$takes_bfloats)>;
def : Dtf_Instruction<Dtf_ScanOp>;
def : Dtf_Instruction<Dtf_TopKOp>;

def : Dtf_GpuInstruction<Dtf_MatmulOp, (ins Dtf_ProductSettings)>;
foreach op = [Dtf_SoftmaxOp, Dtf_LogSoftmaxOp] in
  def : Dtf_GpuInstruction<op, (ins SymbolRefAttr:$rows, I64Attr:$threads_per_row)>;
foreach op = [Dtf_ScanOp, Dtf_TopKOp] in
  def : Dtf_GpuInstruction<op, (ins SymbolRefAttr:$rows)>;
