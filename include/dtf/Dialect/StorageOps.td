// Ops whose data comes from files, or goes to them.

def Dtf_WeightsOp : Dtf_Op<"weights", [Pure, Dtf_Bookkeeping<Dtf_OnGpuHost>]> {
  let summary = "A constant whose elements are kept out of the text";
  let description = [{
    They are the array `digest` in the `.npz` archive `file`, and that name is a hash of them.
    `dtf-load-weights` replaces the op by a `dtf.constant`.
  }];
  let arguments = (ins StrAttr:$digest, StrAttr:$file);
  let results = (outs StaticShapeTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool]>:$result);
  let assemblyFormat = "$digest `in` $file" # Placement # "`:` type($result)";
}

def Dtf_SummaryOp : Dtf_EffectOp<"summary", [MemWrite],
    [Dtf_Opaque<Dtf_SerialWork, Dtf_MayAlias, Dtf_OnGpuHost>]> {
  let summary = "Notes a number, a histogram, images, sounds or a whole tensor for TensorBoard";
  let description = [{
    In a step that the run records, the note goes to the caller's event file. With a result, it also
    gives the note as a serialised `Summary` of TensorFlow's, and otherwise does nothing.

    Of a batch of images or sounds it takes the first 3, or its `limit`. Float pixels are scaled to
    bytes, and those that are not finite become red, or the `bad_color`. Sounds need a sample `rate`.
    A whole tensor has the serialised `metadata`; without any, strings are marked as text.
  }];
  let arguments = (ins Dtf_SummaryKind:$kind, StrAttr:$tag,
                       RankedTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool, Dtf_StringType]>:$value,
                       Variadic<Dtf_TokenType>:$after,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$limit,
                       OptionalAttr<DenseI64ArrayAttr>:$bad_color, OptionalAttr<F64Attr>:$rate,
                       OptionalAttr<StrAttr>:$metadata);
  let results = (outs Optional<Dtf_Text>:$encoded, Dtf_TokenType:$done);
  let assemblyFormat = "$kind $tag `,` $value (`limit` $limit^)? (`bad_color` $bad_color^)? " #
                       "(`rate` $rate^)? (`metadata` $metadata^)?" # After # Placement #
                       "`:` type($value) (`->` type($encoded)^)?";
  let hasVerifier = 1;
}

def Dtf_SaveOp : Dtf_EffectOp<"save", [MemWrite], [AttrSizedOperandSegments, Dtf_HostEffect]> {
  let summary = "Writes tensors as a checkpoint, on the disk of this op's task";
  let description = [{
    There is a name and a part for each value. A part is empty for a whole tensor, or is the whole's
    shape and the value's range along each axis, as in "10 4 5,5:-".
  }];
  let arguments = (ins Dtf_Text:$prefix, StrArrayAttr:$names, StrArrayAttr:$parts,
                       Variadic<Dtf_Tensor>:$values, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "`(` $values `)` `as` $names `parts` $parts `in` $prefix" # After # Placement #
                       "`:` `(` type($values) `)`";
  let hasVerifier = 1;
}

def Dtf_RestoreOp : Dtf_EffectOp<"restore", [MemRead], [Dtf_HostEffect]> {
  let summary = "Reads tensors that `dtf.save` or TensorFlow wrote, from the disk of this op's task";
  let arguments = (ins Dtf_Text:$prefix, StrArrayAttr:$names, StrArrayAttr:$parts,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Variadic<Dtf_Tensor>:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$names `parts` $parts `in` $prefix" # After # Placement #
                       "`:` `(` type($values) `)`";
  let hasVerifier = 1;
}

def Dtf_MergeSavedOp : Dtf_EffectOp<"merge_saved", [MemRead, MemWrite], [Dtf_HostEffect]> {
  let summary = "Makes one checkpoint of several, whose files it takes over";
  let arguments = (ins 1DTensorOf<[Dtf_StringType]>:$sources, Dtf_Text:$prefix,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$sources `into` $prefix" # After # Placement # "`:` type($sources)";
}

// Instructions.

def : Dtf_Instruction<Dtf_RestoreOp>;
foreach op = [Dtf_SummaryOp, Dtf_SaveOp, Dtf_MergeSavedOp] in
  def : Dtf_Instruction<op, effect = "None">;
