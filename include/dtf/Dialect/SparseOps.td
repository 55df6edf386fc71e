// Ops for sparse and ragged tensors, which have no type of their own. A sparse tensor is a matrix of
// indices with a row for each entry, a vector of values, and its dense shape. A ragged one is its
// values and the lengths of its rows.

def Dtf_IndexMatrix : 2DTensorOf<[I64]>;
def Dtf_IndexVector : 1DTensorOf<[I64]>;
def Dtf_Rows : Non0RankedTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool, Dtf_StringType, Dtf_BoxType]>;

def Dtf_SparseMatmulOp : Dtf_Op<"sparse_matmul",
    [Pure, AllElementTypesMatch<["dense", "result"]>, AllRanksMatch<["dense", "result"]>, Dtf_OwnSizes,
     Dtf_Sharding<"ShardingRule::collecting(*this).addAllBut(0)">, Dtf_WorkPerElement<4>, Dtf_NoAliasing,
     Dtf_OwnGradient, Dtf_GpuKernel, Dtf_Decomposes]> {
  let summary = "The product of a sparse matrix of `count` rows and a dense tensor";
  let description = [{
    Entry i adds row `columns[i]` of the dense tensor, times `values[i]`, to row `rows[i]` of the
    result. Without values, each is 1. Entries may repeat and come in any order, and one that is out
    of range is an error. Unlike a gather and a scatter, it needs no memory for a row of each entry.
  }];
  let arguments = (ins Non0RankedTensorOf<[Dtf_Float, Dtf_Integer]>:$dense, 1DTensorOf<[Dtf_Integer]>:$rows,
                       1DTensorOf<[Dtf_Integer]>:$columns, Dtf_Size:$count,
                       Optional<1DTensorOf<[Dtf_Float, Dtf_Integer]>>:$values);
  let results = (outs Dtf_NumberTensor:$result);
  let assemblyFormat = "`[` $rows `,` $columns `]` (`values` `(` $values^ `:` type($values) `)`)? `,` $dense "
      # "`count` $count" # Placement # "`:` type($rows) `,` type($columns) `,` type($dense) `->` type($result)";
  let hasVerifier = 1;
}

// It works on indices one by one, which a GPU's host does best.
def Dtf_ArrangesIndices : TraitList<[Dtf_Undivided, Dtf_SerialWork, Dtf_MayAlias, Dtf_ZeroGradient, Dtf_OnGpuHost]>;

def Dtf_ArgSortOp : Dtf_InferredOp<"argsort", [Dtf_SizesOfInput, Dtf_ArrangesIndices]> {
  let summary = "The order in which a matrix's rows ascend, by their first column and then the next";
  let description = [{
    Equal rows keep their order, and strings compare by their bytes. Gathering a sparse tensor's indices
    and values in this order makes it row-major.
  }];
  let arguments = (ins 2DTensorOf<[I64, Dtf_StringType]>:$input);
  let results = (outs Dtf_IndexVector:$result);
  let assemblyFormat = "$input" # InputToResult;
}

def Dtf_ReshapeIndicesOp : Dtf_Op<"reshape_indices", [Pure, Dtf_OwnSizes, Dtf_ArrangesIndices]> {
  let summary = "A sparse tensor's indices in another shape of as many elements";
  let description = "One of the new sizes may be -1, for whatever is left. The second result has its value.";
  let arguments = (ins Dtf_IndexMatrix:$indices, Dtf_IndexVector:$from, Dtf_IndexVector:$to);
  let results = (outs Dtf_IndexMatrix:$result, Dtf_IndexVector:$shape);
  let assemblyFormat = "$indices `from` $from `to` $to" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_FillEmptyRowsOp : Dtf_Op<"fill_empty_rows", [Pure, Dtf_OwnSizes, Dtf_ArrangesIndices]> {
  let summary = "A sparse tensor's indices by rows, with a new entry at the start of each empty row";
  let description = [{
    There are `count` rows along the first axis, and the entries of each keep their order. It also says
    which rows were empty, and where each entry went, for a `dtf.scatter` of the values.
  }];
  let arguments = (ins Dtf_IndexMatrix:$indices, Dtf_Size:$count);
  let results = (outs Dtf_IndexMatrix:$result, 1DTensorOf<[I1]>:$empty, Dtf_IndexVector:$positions);
  let assemblyFormat = "$indices `count` $count" # Placement # "`:` functional-type($indices, results)";
}

// It reaches into the items of a list.
class Dtf_OpensItems<Trait work> : Dtf_Opaque<work, Dtf_MayAlias, Dtf_CpuOnly>;

def Dtf_SplitItemsOp : Dtf_Op<"split_items", [Pure, Dtf_OpensItems<Dtf_WorkPerElement<1>>]> {
  let summary = "A list of consecutive parts of a tensor, which have these numbers of rows";
  let arguments = (ins Dtf_Rows:$input, Dtf_IndexVector:$lengths);
  let results = (outs Dtf_List:$result);
  let assemblyFormat = "$input `by` $lengths" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_ConcatItemsOp : Dtf_Op<"concat_items", [Pure, Dtf_OpensItems<Dtf_WorkPerElement<1>>]> {
  let summary = "A list's items joined along their first axis, and how many rows each has";
  let description = "If there are no items, the result's open sizes are 0.";
  let arguments = (ins Dtf_List:$input);
  let results = (outs Dtf_Rows:$result, Dtf_IndexVector:$lengths);
  let assemblyFormat = "$input" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_EncodeItemsOp : Dtf_Op<"encode_items",
    [Pure, AllShapesMatch<["input", "result"]>, Dtf_OpensItems<Dtf_SerialWork>]> {
  let summary = "Each boxed tensor as a string, which is TensorFlow's `TensorProto`";
  let arguments = (ins RankedTensorOf<[Dtf_BoxType]>:$input);
  let results = (outs RankedTensorOf<[Dtf_StringType]>:$result);
  let assemblyFormat = "$input" # InputToResult;
}

def Dtf_DecodeItemsOp : Dtf_Op<"decode_items",
    [Pure, AllShapesMatch<["input", "result"]>, Dtf_OpensItems<Dtf_SerialWork>]> {
  let summary = "The tensor that each string encodes, in a box";
  let arguments = (ins RankedTensorOf<[Dtf_StringType]>:$input);
  let results = (outs RankedTensorOf<[Dtf_BoxType]>:$result);
  let assemblyFormat = "$input" # InputToResult;
}

def Dtf_AccumulateRowsOp : Dtf_SharedWriteOp<"accumulate_rows", "Adds some rows of a gradient to a `sparse` accumulator"> {
  let description = [{
    Stale ones are dropped, as by `dtf.accumulate`. The indices are merged with those that it holds as
    if both ascended. If they do not, an index may stay in it more than once.
  }];
  let arguments = (ins Dtf_AccumulatorType:$accumulator, Dtf_IndexVector:$indices,
                       Non0RankedTensorOf<[Dtf_Float]>:$rows, Dtf_Size:$step, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$accumulator `[` $indices `]` `,` $rows `step` $step" # After # Placement
                       # "`:` qualified(type($accumulator)) `,` type($indices) `,` type($rows)";
  let hasVerifier = 1;
}

def Dtf_TakeRowsOp : Dtf_SharedWriteOp<"take_rows", "As `dtf.take`, for a `sparse` accumulator", [Dtf_Waiting]> {
  let description = "The mean of a row is over the gradients that had it.";
  let arguments = (ins Dtf_AccumulatorType:$accumulator, Dtf_Size:$count, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_IndexVector:$indices, Non0RankedTensorOf<[Dtf_Float]>:$rows, Dtf_TokenType:$done);
  let assemblyFormat = "$accumulator `count` $count" # After # Placement
                       # "`:` qualified(type($accumulator)) `->` type($indices) `,` type($rows)";
  let hasVerifier = 1;
}

// Instructions.

foreach op = [Dtf_SparseMatmulOp, Dtf_ArgSortOp, Dtf_ReshapeIndicesOp, Dtf_FillEmptyRowsOp, Dtf_SplitItemsOp,
              Dtf_ConcatItemsOp, Dtf_EncodeItemsOp, Dtf_DecodeItemsOp] in
  def : Dtf_Instruction<op>;
foreach op = [Dtf_AccumulateRowsOp, Dtf_TakeRowsOp] in
  def : Dtf_Instruction<op, effect = "Lasting">;
