// Iterators, through which steps take the elements of datasets. The stages of a dataset run on its
// iterator's device, whatever they ask for.

def Dtf_DataIteratorOp : Dtf_SharedOp<"data.iterator",
    "Names an iterator, which has no elements until it is started", Dtf_IteratorType>;

def Dtf_DataPipelineOp : Dtf_SharedOp<"data.pipeline",
    "Names an iterator, which starts by itself on the dataset that the region yields", Dtf_IteratorType> {
  let description = [{
    The region runs once, when the first element is asked for. It sees the outside tensors of the first
    step that has named the iterator. One that is `private` belongs to its client, and if its name is
    empty, it is a new one each time that the op runs.
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`private` $is_private^)? $shared_name (`in` $container^)?" # Placement
                       # "`:` qualified(type($handle)) $region";
  let hasVerifier = 1;
}

def Dtf_DataStartOp : Dtf_SharedWriteOp<"data.start", "Sets an iterator to the first element of a dataset"> {
  let arguments = (ins Dtf_IteratorType:$iterator, Dtf_DatasetType:$dataset, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$iterator `,` $dataset" # After # Placement
                       # "`:` qualified(type($iterator)) `,` qualified(type($dataset))";
  let hasVerifier = 1;
}

def Dtf_DataNextOp : Dtf_SharedWriteOp<"data.next", "Takes an iterator's next element, waiting for it",
                                       [Dtf_Waiting]> {
  let description = [{
    After the last element it fails with `OutOfRange`. With `or_none` it does not: its first value is then
    a `tensor<i1>` that says whether there was an element, and without one the others are undefined.
  }];
  let arguments = (ins Dtf_IteratorType:$iterator, Variadic<Dtf_TokenType>:$after, UnitAttr:$or_none);
  let results = (outs Variadic<Dtf_Tensor>:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$iterator `` custom<OrNone>($or_none)" # After # Placement
                       # "`:` custom<NextTypes>(ref($or_none), type($iterator), type($values))";
  let hasVerifier = 1;
}

def Dtf_DataHandleOp : Dtf_Op<"data.handle", [Pure, Dtf_Bookkeeping<Dtf_CpuOnly>]> {
  let summary = "A string by which the client's later steps can find an iterator";
  let arguments = (ins Dtf_IteratorType:$iterator);
  let results = (outs Dtf_Text:$result);
  let assemblyFormat = "$iterator" # Placement # "`:` qualified(type($iterator))";
}

def Dtf_DataFindOp : Dtf_Op<"data.find", [Pure, Dtf_Bookkeeping<Dtf_CpuOnly>]> {
  let summary = "The iterator of a string from `dtf.data.handle`, which must be on this op's task";
  let arguments = (ins Dtf_Text:$text);
  let results = (outs Dtf_IteratorType:$handle);
  let assemblyFormat = "$text" # Placement # "`:` qualified(type($handle))";
}

// Instructions.

def : Dtf_Instruction<Dtf_DataIteratorOp, (ins Dtf_HandleType:$type)>;
def : Dtf_Instruction<Dtf_DataPipelineOp, (ins Dtf_HandleType:$type, Dtf_ElementShape:$shape)>;
def : Dtf_Instruction<Dtf_DataStartOp, effect = "Lasting">;
def : Dtf_Instruction<Dtf_DataNextOp, effect = "Items">;
foreach op = [Dtf_DataHandleOp, Dtf_DataFindOp] in
  def : Dtf_Instruction<op>;
