// Input as before tf.data: readers that take file names from a queue, and staging areas.

def Dtf_Amount : DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">;

def Dtf_RecordReaderOp : Dtf_SharedOp<"record_reader",
    "Names a reader of files; its `header` counts lines or bytes, and `names` reads no file at all",
    Dtf_ReaderType,
    (ins Dtf_RecordKind:$kind, DefaultValuedStrAttr<StrAttr, "">:$compression, Dtf_Amount:$header,
         Dtf_Amount:$length, Dtf_Amount:$footer, Dtf_Amount:$hop),
    "`of` $kind (`compression` $compression^)? (`header` $header^)? (`length` $length^)? "
    # "(`footer` $footer^)? (`hop` $hop^)?">;

def Dtf_ReaderReadOp : Dtf_SharedWriteOp<"reader_read", "A reader's next record, and a key that says where it was",
    [AttrSizedOperandSegments, Dtf_Waiting, AllTypesMatch<["keys", "values"]>]> {
  let description = [{
    When the reader needs a file, it waits for a name from the queue, and fails as a dequeue does. With a
    count, it gives that many records, or those that are left in the file.
  }];
  let arguments = (ins Dtf_ReaderType:$reader, Dtf_QueueType:$queue, Optional<Dtf_Size>:$count,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_BytesTensor:$keys, Dtf_BytesTensor:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$reader `from` $queue (`count` $count^)?" # After # Placement
                       # "`:` qualified(type($queue)) `->` type($values)";
  let hasVerifier = 1;
}

def Dtf_ReaderProgressOp : Dtf_EffectOp<"reader_progress", [MemRead], [Dtf_HostEffect]> {
  let summary = "How many records a reader has given, and how many files it has finished";
  let arguments = (ins Dtf_ReaderType:$reader, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Size:$records, Dtf_Size:$files, Dtf_TokenType:$done);
  let assemblyFormat = "$reader" # After # Placement;
}

def Dtf_IsClosedOp : Dtf_EffectOp<"is_closed", [MemRead], [Dtf_HostEffect]> {
  let summary = "Whether a queue is closed";
  let arguments = (ins Dtf_QueueType:$queue, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Predicate:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$queue" # After # Placement # "`:` qualified(type($queue))";
}

def Dtf_CountUpToOp : Dtf_SharedWriteOp<"count_up_to", "Adds 1 to a variable, and gives what it held before",
                                        [Dtf_Holds<"variable", "result">]> {
  let description = "Once the variable has reached the limit, it fails as the end of the input does.";
  let arguments = (ins Dtf_VariableType:$variable, I64Attr:$limit, Variadic<Dtf_TokenType>:$after);
  let results = (outs 0DTensorOf<[I32, I64]>:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$variable `,` $limit" # After # Placement # "`:` custom<Held>(type($variable))";
}

def Dtf_StagingAreaOp : Dtf_SharedOp<"staging_area",
    "Names a staging area: first in, first out unless it is `keyed`, and without a limit where that is 0",
    Dtf_AreaType, (ins Dtf_Amount:$capacity, Dtf_Amount:$bytes, UnitAttr:$keyed),
    "(`capacity` $capacity^)? (`bytes` $bytes^)? (`keyed` $keyed^)?">;

def Dtf_StageOp : Dtf_SharedWriteOp<"stage", "Puts tensors into a staging area as one item, waiting for room",
                                    [AttrSizedOperandSegments, Dtf_Waiting]> {
  let description = "With `fields`, they are those of an item of `width` tensors, which counts once it has all.";
  let arguments = (ins Dtf_AreaType:$area, Optional<Dtf_Size>:$key, Variadic<Dtf_Tensor>:$values,
                       Variadic<Dtf_TokenType>:$after, DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$fields,
                       Dtf_Amount:$width);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$area (`[` $key^ `]`)? `(` $values `:` type($values) `)` (`fields` $fields^)? "
                       # "(`width` $width^)?" # After # Placement;
  let hasVerifier = 1;
}

def Dtf_UnstageOp : Dtf_SharedWriteOp<"unstage", "Takes an item, or some `fields` of it, waiting until it is there",
                                      [AttrSizedOperandSegments, Dtf_Waiting]> {
  let description = [{
    Without a key, that is the oldest item, or the one with the least key. In an area that is not keyed,
    a key is a position. If it `peeks`, the item stays.
  }];
  let arguments = (ins Dtf_AreaType:$area, Optional<Dtf_Size>:$key, Variadic<Dtf_TokenType>:$after,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$fields, UnitAttr:$peeks);
  let results = (outs Dtf_Size:$found_key, Variadic<Dtf_Tensor>:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$area (`[` $key^ `]`)? (`fields` $fields^)? (`peeks` $peeks^)?" # After # Placement
                       # "`:` `(` type($values) `)`";
  let hasVerifier = 1;
}

def Dtf_StagedCountOp : Dtf_EffectOp<"staged_count", [MemRead], [Dtf_HostEffect]> {
  let summary = "How many items of a staging area are complete, and how many are not";
  let arguments = (ins Dtf_AreaType:$area, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Size:$complete, Dtf_Size:$incomplete, Dtf_TokenType:$done);
  let assemblyFormat = "$area" # After # Placement;
}

def Dtf_StageSparseOp : Dtf_SharedWriteOp<"stage_sparse", "Keeps a sparse tensor in a staging area under a new key"> {
  let description = [{
    The key can go through a queue in its place. If the result is a vector, each row of the sparse tensor
    gets a key.
  }];
  let arguments = (ins Dtf_AreaType:$area, 2DTensorOf<[I64]>:$indices, Dtf_Vector:$values,
                       1DTensorOf<[I64]>:$shape, Variadic<Dtf_TokenType>:$after);
  let results = (outs TensorRankOf<[I64], [0, 1]>:$keys, Dtf_TokenType:$done);
  let assemblyFormat = "$area `(` $indices `,` $values `,` $shape `)`" # After # Placement
                       # "`:` type($indices) `,` type($values) `,` type($shape) `->` type($keys)";
}

def Dtf_UnstageSparseOp : Dtf_SharedWriteOp<"unstage_sparse", "Takes the sparse tensors of some keys, and stacks them"> {
  let arguments = (ins Dtf_AreaType:$area, 1DTensorOf<[I64]>:$keys, Variadic<Dtf_TokenType>:$after);
  let results = (outs 2DTensorOf<[I64]>:$indices, Dtf_Vector:$values, 1DTensorOf<[I64]>:$shape,
                      Dtf_TokenType:$done);
  let assemblyFormat = "$area `[` $keys `]`" # After # Placement
                       # "`:` type($keys) `->` type($indices) `,` type($values) `,` type($shape)";
}

def Dtf_ClearOp : Dtf_SharedWriteOp<"clear", "Makes a reader or a staging area as it was before its first use"> {
  let arguments = (ins AnyTypeOf<[Dtf_ReaderType, Dtf_AreaType]>:$resource, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$resource" # After # Placement # "`:` type($resource)";
}

// Instructions.

foreach op = [Dtf_RecordReaderOp, Dtf_ReaderProgressOp, Dtf_IsClosedOp, Dtf_StagingAreaOp, Dtf_StagedCountOp] in
  def : Dtf_Instruction<op>;
def : Dtf_Instruction<Dtf_StageOp, (ins Dtf_Derived<UnitAttr, "static_cast<bool>(op.getKey())">:$has_key),
                      effect = "Lasting">;
foreach op = [Dtf_ReaderReadOp, Dtf_CountUpToOp, Dtf_UnstageOp, Dtf_StageSparseOp,
              Dtf_UnstageSparseOp, Dtf_ClearOp] in
  def : Dtf_Instruction<op, effect = "Lasting">;
