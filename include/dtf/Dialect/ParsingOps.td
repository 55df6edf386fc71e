// Ops that make tensors of bytes, and that get those bytes from files.

def Dtf_BytesTensor : RankedTensorOf<[Dtf_StringType]>;

class Dtf_ParserOp<string mnemonic, Trait sizes, list<Trait> traits = []>
    : Dtf_Op<mnemonic, !listconcat([Pure, sizes, Dtf_Undivided, Dtf_SerialWork, Dtf_MayAlias,
                                    Dtf_ZeroGradient, Dtf_CpuOnly], traits)> {
  string Types = Placement # "`:` functional-type(operands, results)";
}

def Dtf_ParseExampleOp : Dtf_ParserOp<"parse_example", Dtf_OwnSizes> {
  let summary = "Takes features out of one serialised `tf.Example`, or out of a vector of them";
  let description = [{
    Each feature has a form and a key, as in `[dense "label" else %zero, sparse "ids"]`, and gives
    the next results. A `dense` one has the result's shape in each example, and is required unless it
    has a default. A `padded` one has any number of items, and is filled up with its default. A
    `sparse` one gives indices, values and a shape, and a `ragged` one values and row splits.

    With `sequences`, the records are `tf.SequenceExample`s, and four more forms take their feature
    lists. A `dense_list` gives values and lengths, and so does a `padded_list`, which may be absent.
    A `sparse_list` is as a sparse feature, and a `ragged_list` gives values, outer and inner splits.
  }];
  let arguments = (ins TensorRankOf<[Dtf_StringType], [0, 1]>:$records, Variadic<Dtf_Tensor>:$defaults,
                       StrArrayAttr:$keys, StrArrayAttr:$forms,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$defaulted, UnitAttr:$sequences);
  let results = (outs Variadic<RankedTensorOf<[F32, I64, Dtf_StringType]>>:$values);
  let assemblyFormat = "(`sequences` $sequences^)? $records "
                       # "custom<Features>($forms, $keys, $defaults, $defaulted)" # Types;
  let hasVerifier = 1;
}

def Dtf_ParseCsvOp : Dtf_ParserOp<"parse_csv", Dtf_SizesOfInput> {
  let summary = "Splits rows of CSV into one tensor for each column";
  let description = [{
    There is a default for each result, or for none. It stands for a field that is empty or is the text
    `missing`. A field is required if it has no default, or one without elements. `columns` picks
    fields by their numbers, in rising order. With `unquoted`, a quote is an ordinary character.
  }];
  let arguments = (ins Dtf_BytesTensor:$rows, Variadic<Dtf_Tensor>:$defaults,
                       DefaultValuedStrAttr<StrAttr, ",">:$delimiter,
                       DefaultValuedStrAttr<StrAttr, "">:$missing,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$columns, UnitAttr:$unquoted);
  let results = (outs Variadic<RankedTensorOf<[F32, F64, I32, I64, Dtf_StringType]>>:$values);
  let assemblyFormat = "$rows (`else` `(` $defaults^ `)`)? (`delimiter` $delimiter^)? (`missing` $missing^)? "
                       # "(`columns` $columns^)? (`unquoted` $unquoted^)?" # Types;
  let hasVerifier = 1;
}

def Dtf_ParseNumberOp : Dtf_ParserOp<"parse_number", Dtf_SizesOfInput, [SameOperandsAndResultShape]> {
  let summary = "Reads each string as a number, which may have spaces around it";
  let arguments = (ins Dtf_BytesTensor:$input);
  let results = (outs RankedTensorOf<[F32, F64, I32, I64, UI32, UI64]>:$result);
  let assemblyFormat = "$input" # InputToResult;
}

def Dtf_ParseTensorOp : Dtf_ParserOp<"parse_tensor", Dtf_OpaqueSizes> {
  let summary = "The elements in a row, and the shape, of a serialised `TensorProto` of TensorFlow's";
  let arguments = (ins Dtf_Text:$input);
  let results = (outs Dtf_Vector:$elements, 1DTensorOf<[I64]>:$shape);
  let assemblyFormat = "$input" # Placement # "`:` type($elements) `,` type($shape)";
}

def Dtf_DecodeRawOp : Dtf_ParserOp<"decode_raw",
    Dtf_Sizes<"axis < typeOf(getInput()).getRank() ? SizeRule::of(getInput(), axis) : SizeRule::opaque()">> {
  let summary = "Takes the bytes of each string for numbers, along a new last axis";
  let description = "The strings have one length, or else are cut or filled with zeros to `length` bytes.";
  let arguments = (ins Dtf_BytesTensor:$input, Optional<Dtf_Size>:$length, UnitAttr:$big_endian);
  let results = (outs Dtf_PlainTensor:$result);
  let assemblyFormat = "$input (`length` $length^)? (`big_endian` $big_endian^)?" # InputToResult;
  let hasVerifier = 1;
}

def Dtf_DecodeImageOp : Dtf_ParserOp<"decode_image", Dtf_OpaqueSizes> {
  let summary = "Decodes a JPEG or a PNG into rows, columns and channels";
  let description = [{
    Without `channels`, it has those of the file. Floats are in [0, 1]. The rest is for JPEGs: `window`
    holds the top, the left, the height and the width of the part to decode, and `ratio` shrinks the
    image. `accurate` picks the slower transform, `blocky` repeats colours where they are subsampled,
    and `recovers` accepts a file that is cut short.
  }];
  let arguments = (ins Dtf_Text:$input, Optional<1DTensorOf<[I64]>>:$window,
                       DefaultValuedAttr<I64Attr, "0">:$channels, DefaultValuedAttr<I64Attr, "1">:$ratio,
                       UnitAttr:$accurate, UnitAttr:$blocky, UnitAttr:$recovers);
  let results = (outs 3DTensorOf<[UI8, UI16, F32]>:$result);
  let assemblyFormat = "$input (`window` `(` $window^ `:` type($window) `)`)? (`channels` $channels^)? "
      # "(`ratio` $ratio^)? (`accurate` $accurate^)? (`blocky` $blocky^)? (`recovers` $recovers^)?"
      # Placement # "`:` type($result)";
  let hasVerifier = 1;
}

def Dtf_ReadFileOp : Dtf_EffectOp<"read_file", [MemRead], [Dtf_HostEffect]> {
  let summary = "The contents of a file on the disk of this op's task";
  let arguments = (ins Dtf_Text:$path, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Text:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$path" # After # Placement;
}

def Dtf_MatchFilesOp : Dtf_EffectOp<"match_files", [MemRead], [Dtf_HostEffect]> {
  let summary = "The sorted names of the files that match patterns with `*`, `?` and `[...]`";
  let arguments = (ins Dtf_BytesTensor:$patterns, Variadic<Dtf_TokenType>:$after);
  let results = (outs 1DTensorOf<[Dtf_StringType]>:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$patterns" # After # Placement # "`:` type($patterns) `->` type($result)";
}

// Instructions.

def : Dtf_Instruction<Dtf_ParseExampleOp,
    (ins Dtf_Derived<I64Attr, "typeOf(op.getRecords()).getRank()">:$batch_rank)>;
foreach op = [Dtf_ParseCsvOp, Dtf_ParseNumberOp, Dtf_ParseTensorOp, Dtf_DecodeRawOp,
              Dtf_DecodeImageOp, Dtf_ReadFileOp, Dtf_MatchFilesOp] in
  def : Dtf_Instruction<op>;
