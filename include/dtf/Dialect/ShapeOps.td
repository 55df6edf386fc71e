// Ops that make tensors and rearrange their elements.

def Dtf_ConstantOp : Dtf_Op<"constant",
    [ConstantLike, Pure, AllTypesMatch<["value", "result"]>, Dtf_Bookkeeping<Dtf_OnGpuHost>]> {
  let summary = "A tensor that is known before the run";
  let description = [{
    Its value is `dense<...>`, or a `#dtf.parameter` that names bytes in a file. Once placed it has no
    device: each device that uses it has a copy.
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = Placement # "$value";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Dtf_IdentityOp : Dtf_Op<"identity",
    [Pure, Dtf_View, Dtf_SizesOfInput, Dtf_ShardsMovedAxes, Dtf_PassesGradient]> {
  let summary = "The same tensor, once the tokens are there";
  let description = "It also moves a tensor to a device, or gives it a more or less exact type.";
  let arguments = (ins Dtf_Tensor:$input, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$input" # After # InputToResult;
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Dtf_DimOp : Dtf_Op<"dim",
    [Pure, Dtf_OpaqueSizes, Dtf_Undivided, Dtf_HandsOnReferences, Dtf_NoAliasing, Dtf_ZeroGradient,
     Dtf_GpuCarrier]> {
  let summary = "The size of one dimension";
  let arguments = (ins Dtf_Tensor:$input, I64Attr:$axis);
  let results = (outs Dtf_Size:$result);
  let assemblyFormat = "$input `axis` $axis" # Placement # "`:` type($input)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Dtf_IotaOp : Dtf_Op<"iota",
    [Pure, Dtf_MapsIndices, Dtf_PointwiseKernel<"0">, Dtf_GivenSizes,
     Dtf_Sharding<"ShardingRule::collecting(*this).addResultAxes()">, Dtf_ZeroGradient]> {
  let summary = "The vector 0, 1, 2 and so on";
  let arguments = (ins Variadic<Dtf_Size>:$sizes);
  let results = (outs 1DTensorOf<[Dtf_Float, Dtf_Integer]>:$result);
  let assemblyFormat = Sizes # Placement # "`:` type($result)";
}

class Dtf_ResizingOp<string mnemonic, string opSummary, Type type, list<Trait> traits>
    : Dtf_Op<mnemonic, !listconcat([Pure, Dtf_SizedOpInterface, AllElementTypesMatch<["input", "result"]>,
                                    Dtf_OwnSharding], traits)> {
  let summary = opSummary;
  let arguments = (ins type:$input, Variadic<Dtf_Size>:$sizes);
  let results = (outs type:$result);
  let assemblyFormat = "$input" # Sizes # InputToResult;
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Dtf_ReshapeOp : Dtf_ResizingOp<"reshape", "The same elements in another shape", Dtf_Tensor,
    [Dtf_View, Dtf_OwnSizes, Dtf_Gradient<"dy.reshape(x.shape())">]> {
  let description = "One of the sizes may be -1, for whatever is left.";
}
def Dtf_BroadcastOp
    : Dtf_ResizingOp<"broadcast", "Repeats a tensor to fill a shape, as NumPy does", Dtf_PlainTensor,
    [Dtf_MapsIndices, Dtf_PointwiseKernel<"0">, Dtf_GivenSizes, Dtf_Gradient<"dy.sumTo(x.shape())">]>;
def Dtf_SumToOp
    : Dtf_ResizingOp<"sum_to", "Sums over the axes where the result has size 1", Dtf_NumberTensor,
    [Dtf_GivenSizes, Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_Gradient<"dy.broadcast(x.shape())">, Dtf_GpuKernel]> {
  let description = "The gradient of a broadcast that is undecided until the run. It keeps the rank.";
}

class Dtf_AxesOp<string mnemonic, string opSummary, Type type, list<Trait> traits>
    : Dtf_InferredOp<mnemonic, !listconcat([Dtf_MapsIndices, Dtf_SizesOfMovedAxes, Dtf_ShardsMovedAxes], traits)> {
  let summary = opSummary;
  let arguments = (ins type:$input, DenseI64ArrayAttr:$axes);
  let results = (outs type:$result);
  let assemblyFormat = "$input `axes` $axes" # InputToResult;
  let hasFolder = 1;
}

def Dtf_ExpandDimsOp
    : Dtf_AxesOp<"expand_dims", "Adds dimensions of size 1, at these axes of the result", Dtf_Tensor,
    [Dtf_View, Dtf_Pointwise<"0">, Dtf_Gradient<"dy.squeeze(getAxes())">]>;
def Dtf_SqueezeOp : Dtf_AxesOp<"squeeze", "Removes these axes, which have size 1", Dtf_Tensor,
    [Dtf_View, Dtf_Pointwise<"0">, Dtf_Gradient<"dy.expandDims(getAxes())">]>;
def Dtf_TransposeOp
    : Dtf_AxesOp<"transpose", "Result axis i is input axis `axes[i]`", Dtf_PlainTensor,
    [Dtf_PointwiseKernel<"4">, Dtf_Gradient<"dy.transpose(inverseOf(getAxes()))">]>;

class Dtf_JoiningOp<string mnemonic, string opSummary, Trait sizes> : Dtf_InferredOp<mnemonic,
    [sizes, Dtf_OwnSharding, Dtf_WorkPerElement<1>, Dtf_NoAliasing, Dtf_OwnGradient, Dtf_GpuKernel]> {
  let summary = opSummary;
  let arguments = (ins Variadic<Dtf_Tensor>:$inputs, I64Attr:$axis);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$inputs `axis` $axis" # Placement # "`:` functional-type($inputs, $result)";
  let hasFolder = 1;
}

def Dtf_ConcatOp : Dtf_JoiningOp<"concat", "Joins tensors along an axis that they have", Dtf_OwnSizes>;
def Dtf_PackOp : Dtf_JoiningOp<"pack", "Stacks tensors of one shape along a new axis", Dtf_OpaqueSizes>;

def Dtf_ToStringOp : Dtf_InferredOp<"to_string",
    [Dtf_OpaqueSizes, Dtf_Undivided, Dtf_SerialWork, Dtf_MayAlias, Dtf_ZeroGradient, Dtf_CpuOnly]> {
  let summary = "Writes each element as text";
  let description = [{
    The format is one conversion of C's `printf`, without a length: `%d` for integers, `%s` for bools,
    and `%f`, `%e` or `%g` for floats, each with any flag, width and precision.
  }];
  let arguments = (ins Dtf_PlainTensor:$input, StrAttr:$format);
  let results = (outs RankedTensorOf<[Dtf_StringType]>:$result);
  let assemblyFormat = "$input `,` $format" # InputToResult;
}

def Dtf_JoinStringsOp : Dtf_InferredOp<"join_strings",
    [Dtf_OpaqueSizes, Dtf_Undivided, Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_ZeroGradient, Dtf_CpuOnly]> {
  let summary = "Puts strings end to end, position by position";
  let description = "The inputs are scalars, or have the result's shape.";
  let arguments = (ins Variadic<RankedTensorOf<[Dtf_StringType]>>:$inputs);
  let results = (outs RankedTensorOf<[Dtf_StringType]>:$result);
  let assemblyFormat = "$inputs" # Placement # "`:` functional-type(operands, results)";
}

// Instructions.

def : Dtf_Instruction<Dtf_ConstantOp, (ins Dtf_Derived<I64Attr>:$index)> {
  let omitted = ["value"];
  let relays = 1;
}
def : Dtf_Instruction<Dtf_IdentityOp> { let relays = 1; }
foreach op = [Dtf_DimOp, Dtf_ReshapeOp, Dtf_SumToOp, Dtf_ExpandDimsOp, Dtf_SqueezeOp, Dtf_ConcatOp,
              Dtf_PackOp, Dtf_ToStringOp, Dtf_JoinStringsOp] in
  def : Dtf_Instruction<op>;

def : Dtf_GpuInstruction<Dtf_ConstantOp>;
def : Dtf_GpuInstruction<Dtf_SumToOp, (ins SymbolRefAttr:$sum_to)>;
foreach op = [Dtf_ConcatOp, Dtf_PackOp] in
  def : Dtf_GpuInstruction<op, (ins Dtf_CopySettings)>;
