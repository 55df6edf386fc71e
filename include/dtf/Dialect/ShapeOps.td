// Ops that make tensors and rearrange their elements.

def Dtf_ConstantOp : Dtf_Op<"constant", [ConstantLike, Pure, AllTypesMatch<["value", "result"]>]> {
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

def Dtf_IdentityOp : Dtf_Op<"identity", [Pure]> {
  let summary = "The same tensor, once the tokens are there";
  let description = "It also moves a tensor to a device, or gives it a more or less exact type.";
  let arguments = (ins Dtf_Tensor:$input, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$input" # After # InputToResult;
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Dtf_DimOp : Dtf_Op<"dim", [Pure]> {
  let summary = "The size of one dimension";
  let arguments = (ins Dtf_Tensor:$input, I64Attr:$axis);
  let results = (outs Dtf_Size:$result);
  let assemblyFormat = "$input `axis` $axis" # Placement # "`:` type($input)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Dtf_IotaOp : Dtf_Op<"iota", [Pure, Dtf_SizedOpInterface]> {
  let summary = "The vector 0, 1, 2 and so on";
  let arguments = (ins Variadic<Dtf_Size>:$sizes);
  let results = (outs 1DTensorOf<[Dtf_Float, Dtf_Integer]>:$result);
  let assemblyFormat = Sizes # Placement # "`:` type($result)";
}

class Dtf_ResizingOp<string mnemonic, string opSummary, Type type>
    : Dtf_Op<mnemonic, [Pure, Dtf_SizedOpInterface, AllElementTypesMatch<["input", "result"]>]> {
  let summary = opSummary;
  let arguments = (ins type:$input, Variadic<Dtf_Size>:$sizes);
  let results = (outs type:$result);
  let assemblyFormat = "$input" # Sizes # InputToResult;
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Dtf_ReshapeOp : Dtf_ResizingOp<"reshape", "The same elements in another shape", Dtf_Tensor> {
  let description = "One of the sizes may be -1, for whatever is left.";
}
def Dtf_BroadcastOp
    : Dtf_ResizingOp<"broadcast", "Repeats a tensor to fill a shape, as NumPy does", Dtf_PlainTensor>;
def Dtf_SumToOp
    : Dtf_ResizingOp<"sum_to", "Sums over the axes where the result has size 1", Dtf_NumberTensor> {
  let description = "The gradient of a broadcast that is undecided until the run. It keeps the rank.";
}

class Dtf_AxesOp<string mnemonic, string opSummary, Type type> : Dtf_InferredOp<mnemonic> {
  let summary = opSummary;
  let arguments = (ins type:$input, DenseI64ArrayAttr:$axes);
  let results = (outs type:$result);
  let assemblyFormat = "$input `axes` $axes" # InputToResult;
  let hasFolder = 1;
}

def Dtf_ExpandDimsOp
    : Dtf_AxesOp<"expand_dims", "Adds dimensions of size 1, at these axes of the result", Dtf_Tensor>;
def Dtf_SqueezeOp : Dtf_AxesOp<"squeeze", "Removes these axes, which have size 1", Dtf_Tensor>;
def Dtf_TransposeOp
    : Dtf_AxesOp<"transpose", "Result axis i is input axis `axes[i]`", Dtf_PlainTensor>;

class Dtf_JoiningOp<string mnemonic, string opSummary> : Dtf_InferredOp<mnemonic> {
  let summary = opSummary;
  let arguments = (ins Variadic<Dtf_Tensor>:$inputs, I64Attr:$axis);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$inputs `axis` $axis" # Placement # "`:` functional-type($inputs, $result)";
  let hasFolder = 1;
}

def Dtf_ConcatOp : Dtf_JoiningOp<"concat", "Joins tensors along an axis that they have">;
def Dtf_PackOp : Dtf_JoiningOp<"pack", "Stacks tensors of one shape along a new axis">;

def Dtf_SliceOp : Dtf_Op<"slice", [Pure, Dtf_SizedOpInterface, AttrSizedOperandSegments,
                                   AllElementTypesMatch<["input", "result"]>,
                                   AllRanksMatch<["input", "result"]>]> {
  let summary = "A window of a tensor, the size of the result";
  let description = "Each axis has a start and a step, which may be negative. The window must fit.";
  let arguments = (ins Dtf_Tensor:$input, Variadic<Dtf_Size>:$starts, Variadic<Dtf_Size>:$sizes,
                       DenseI64ArrayAttr:$steps);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$input `from` `(` $starts `)` `steps` $steps" # Sizes # InputToResult;
  let hasVerifier = 1;
}

def Dtf_GatherOp : Dtf_InferredOp<"gather"> {
  let summary = "Picks slices along an axis";
  let description = [{
    The indices' dimensions take the place of `axis`. The first `batch_dims` dimensions are common to
    both operands. An index outside the table is an error.
  }];
  let arguments = (ins Dtf_Tensor:$table, Dtf_IntegerTensor:$indices, I64Attr:$axis,
                       DefaultValuedAttr<I64Attr, "0">:$batch_dims);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$table `[` $indices `]` `axis` $axis (`batch_dims` $batch_dims^)?" # Placement
                       # "`:` functional-type(operands, results)";
}

def Dtf_ScatterOp : Dtf_Op<"scatter", [Pure, AllTypesMatch<["base", "result"]>]> {
  let summary = "A tensor with rows combined into it, one by one";
  let description = [{
    The rows have the indices' dimensions in place of the first. An index may repeat. Bools and
    strings can only be replaced, and a list's items only replaced or added to.
  }];
  let arguments = (ins Dtf_Combining:$combining, Dtf_Tensor:$base, Dtf_IntegerTensor:$indices,
                       Dtf_Tensor:$rows);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$combining $base `[` $indices `]` `,` $rows" # Placement
                       # "`:` type($base) `,` type($indices) `,` type($rows)";
  let hasVerifier = 1;
}

def Dtf_UniqueOp : Dtf_Op<"unique", [Pure, AllElementTypesMatch<["input", "values"]>, AllShapesMatch<["input", "positions"]>]> {
  let summary = "A vector's distinct elements as they first occur, and where each element is among them";
  let description = "Floats are compared as numbers: the two zeros are equal, and each NaN is distinct.";
  let arguments = (ins Dtf_Vector:$input);
  let results = (outs Dtf_Vector:$values, 1DTensorOf<[I64]>:$positions);
  let assemblyFormat = "$input" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_NonzeroOp : Dtf_InferredOp<"nonzero"> {
  let summary = "The positions of the true elements, one in each row";
  let arguments = (ins Dtf_BoolTensor:$input);
  let results = (outs 2DTensorOf<[I64]>:$result);
  let assemblyFormat = "$input" # InputToResult;
}

def Dtf_ToStringOp : Dtf_InferredOp<"to_string"> {
  let summary = "Writes each element as text";
  let description = [{
    The format is one conversion of C's `printf`, without a length: `%d` for integers, `%s` for bools,
    and `%f`, `%e` or `%g` for floats, each with any flag, width and precision.
  }];
  let arguments = (ins Dtf_PlainTensor:$input, StrAttr:$format);
  let results = (outs RankedTensorOf<[Dtf_StringType]>:$result);
  let assemblyFormat = "$input `,` $format" # InputToResult;
}

def Dtf_JoinStringsOp : Dtf_InferredOp<"join_strings"> {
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
              Dtf_PackOp, Dtf_SliceOp, Dtf_GatherOp, Dtf_ScatterOp, Dtf_UniqueOp, Dtf_NonzeroOp,
              Dtf_ToStringOp, Dtf_JoinStringsOp] in
  def : Dtf_Instruction<op>;

def : Dtf_GpuInstruction<Dtf_ConstantOp>;
def : Dtf_GpuInstruction<Dtf_SumToOp, (ins SymbolRefAttr:$sum_to)>;
foreach op = [Dtf_ConcatOp, Dtf_PackOp, Dtf_SliceOp] in
  def : Dtf_GpuInstruction<op, (ins Dtf_CopySettings)>;
foreach op = [Dtf_GatherOp, Dtf_ScatterOp] in
  def : Dtf_GpuInstruction<op, (ins Dtf_RowSettings)>;
