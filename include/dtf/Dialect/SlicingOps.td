// Ops that pick or replace some of a tensor's elements, by position or by value.

def Dtf_SliceOp : Dtf_Op<"slice",
    [Pure, AttrSizedOperandSegments, AllElementTypesMatch<["input", "result"]>,
     AllRanksMatch<["input", "result"]>, Dtf_GivenSizes, Dtf_OwnSharding, Dtf_CopiesOnlyResult, Dtf_MayAlias,
     Dtf_OwnGradient, Dtf_GpuKernelWithSizes]> {
  let summary = "A window of a tensor, the size of the result";
  let description = "Each axis has a start and a step, which may be negative. The window must fit.";
  let arguments = (ins Dtf_Tensor:$input, Variadic<Dtf_Size>:$starts, Variadic<Dtf_Size>:$sizes,
                       DenseI64ArrayAttr:$steps);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$input `from` `(` $starts `)` `steps` $steps" # Sizes # InputToResult;
  let hasVerifier = 1;
}

def Dtf_GatherOp : Dtf_InferredOp<"gather",
    [Dtf_OwnSizes, Dtf_OwnSharding, Dtf_CopiesOnlyResult, Dtf_NoAliasing, Dtf_OwnGradient, Dtf_GpuKernel]> {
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

def Dtf_ScatterOp : Dtf_Op<"scatter",
    [Pure, AllTypesMatch<["base", "result"]>, Dtf_SizesOfInput, Dtf_OwnSharding, Dtf_WorkPerElement<1>,
     Dtf_MayAlias, Dtf_OwnGradient, Dtf_GpuKernel]> {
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

// The sizes of the next two depend on the data, so a GPU's host must see that anyway.

def Dtf_UniqueOp : Dtf_Op<"unique",
    [Pure, AllElementTypesMatch<["input", "values"]>, AllShapesMatch<["input", "positions"]>,
     Dtf_Opaque<Dtf_SerialWork, Dtf_MayAlias, Dtf_GpuRole<"takesFloats(*this) ? None : Host">>]> {
  let summary = "A vector's distinct elements as they first occur, and where each element is among them";
  let description = "Floats are compared as numbers: the two zeros are equal, and each NaN is distinct.";
  let arguments = (ins Dtf_Vector:$input);
  let results = (outs Dtf_Vector:$values, 1DTensorOf<[I64]>:$positions);
  let assemblyFormat = "$input" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_NonzeroOp : Dtf_InferredOp<"nonzero",
    [Dtf_OpaqueSizes, Dtf_Undivided, Dtf_SerialWork, Dtf_MayAlias, Dtf_ZeroGradient, Dtf_OnGpuHost]> {
  let summary = "The positions of the true elements, one in each row";
  let arguments = (ins Dtf_BoolTensor:$input);
  let results = (outs 2DTensorOf<[I64]>:$result);
  let assemblyFormat = "$input" # InputToResult;
}

// Instructions.

foreach op = [Dtf_SliceOp, Dtf_GatherOp, Dtf_ScatterOp, Dtf_UniqueOp, Dtf_NonzeroOp] in
  def : Dtf_Instruction<op>;

def : Dtf_GpuInstruction<Dtf_SliceOp, (ins Dtf_CopySettings)>;
foreach op = [Dtf_GatherOp, Dtf_ScatterOp] in
  def : Dtf_GpuInstruction<op, (ins Dtf_RowSettings)>;
