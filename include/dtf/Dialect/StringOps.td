// Ops that compute on strings. A string is any bytes. With `utf8`, an op counts and edits the
// characters that they encode. A sparse tensor is its indices, its values and its shape.

def Dtf_AnyStrings : RankedTensorOf<[Dtf_StringType]>;
def Dtf_StringsInRow : 1DTensorOf<[Dtf_StringType]>;

// Each element of its result comes from the same position of its operands.
class Dtf_PerStringOp<string mnemonic, string opSummary, Trait aliasing, list<Trait> traits = []>
    : Dtf_Op<mnemonic, !listconcat(
        [Pure, AllShapesMatch<["input", "result"]>, Dtf_SizesOfInput,
         Dtf_Sharding<"ShardingRule::collecting(*this).addBroadcastAxes(getOperation()->getOperands())">,
         Dtf_SerialWork, aliasing, Dtf_ZeroGradient, Dtf_CpuOnly], traits)> {
  let summary = opSummary;
}

// The sizes of its results depend on the strings.
class Dtf_RegroupsStringsOp<string mnemonic, string opSummary, list<Trait> traits = []>
    : Dtf_Op<mnemonic, !listconcat([Pure, Dtf_OpaqueSizes, Dtf_Undivided, Dtf_SerialWork, Dtf_MayAlias,
                                    Dtf_ZeroGradient, Dtf_CpuOnly], traits)> {
  let summary = opSummary;
  string Types = Placement # "`:` functional-type(operands, results)";
}

def Dtf_EditStringsOp : Dtf_PerStringOp<"edit_strings",
    "Each string in `lower` or `upper` case, or with `strip`, without the white space at its ends", Dtf_MayAlias> {
  let description = [{
    Only ASCII letters change, unless it is `utf8`. Then Unicode's full mappings apply, so a string may
    change its length, and a malformed sequence becomes U+FFFD. White space is always ASCII's.
  }];
  let arguments = (ins Dtf_StringEdit:$edit, Dtf_AnyStrings:$input, UnitAttr:$utf8);
  let results = (outs Dtf_AnyStrings:$result);
  let assemblyFormat = "$edit $input (`utf8` $utf8^)?" # InputToResult;
}

def Dtf_StringLengthOp : Dtf_PerStringOp<"string_length", "How many bytes or characters each string has",
                                         Dtf_NoAliasing> {
  let arguments = (ins Dtf_AnyStrings:$input, UnitAttr:$utf8);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "$input (`utf8` $utf8^)?" # InputToResult;
}

def Dtf_SubstringOp : Dtf_PerStringOp<"substring", "Up to `length` bytes or characters of each string",
                                      Dtf_MayAlias, [AllRanksMatch<["start", "length"]>]> {
  let description = [{
    The start and the length are scalars, or have the input's shape. A negative start counts from the
    end, and one outside the string is an error. A negative number of bytes takes the rest.
  }];
  let arguments = (ins Dtf_AnyStrings:$input, RankedTensorOf<[I64]>:$start, RankedTensorOf<[I64]>:$length,
                       UnitAttr:$utf8);
  let results = (outs Dtf_AnyStrings:$result);
  let assemblyFormat = "$input `from` $start `length` $length (`utf8` $utf8^)?" # Placement
                       # "`:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Dtf_RegexMatchOp : Dtf_PerStringOp<"regex_match", "Whether a regular expression matches all of each string",
                                       Dtf_NoAliasing> {
  let description = "The pattern has RE2's syntax. It is compiled again only when it changes.";
  let arguments = (ins Dtf_AnyStrings:$input, Dtf_Text:$pattern);
  let results = (outs Dtf_BoolTensor:$result);
  let assemblyFormat = "$input `,` $pattern" # InputToResult;
}

def Dtf_RegexReplaceOp : Dtf_PerStringOp<"regex_replace",
    "Replaces the matches of a regular expression in each string, or only the `first`", Dtf_MayAlias> {
  let description = "In the replacement, `\\0` stands for the match and `\\1` to `\\9` for its groups.";
  let arguments = (ins Dtf_AnyStrings:$input, Dtf_Text:$pattern, Dtf_Text:$replacement, UnitAttr:$first);
  let results = (outs Dtf_AnyStrings:$result);
  let assemblyFormat = "(`first` $first^)? $input `,` $pattern `by` $replacement" # InputToResult;
}

def Dtf_HashOp : Dtf_Op<"hash",
    [Pure, Dtf_SizesOfInput, Dtf_Sharding<"ShardingRule::collecting(*this).addAllBut(Factor::kNone)">,
     Dtf_SerialWork, Dtf_NoAliasing, Dtf_ZeroGradient, Dtf_CpuOnly]> {
  let summary = "A 64-bit hash of each string, or of the bytes of each row of numbers";
  let description = [{
    The function is FarmHash's fingerprint, MurmurHash64A with TensorFlow's seed, or SipHash-2-4, whose
    `key` is two integers. With `buckets`, the result is the unsigned hash modulo that number.
  }];
  let arguments = (ins Dtf_HashFunction:$function,
                       RankedTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool, Dtf_StringType]>:$input,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$buckets,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$key);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "$function $input (`buckets` $buckets^)? (`key` $key^)?" # InputToResult;
  let hasVerifier = 1;
}

def Dtf_CrossOp : Dtf_RegroupsStringsOp<"cross",
    "For each row, every combination of one feature from each column, as a sparse matrix",
    [AttrSizedOperandSegments]> {
  let description = [{
    A column holds strings or `i64`. It is a sparse matrix whose rows are in order, a dense matrix, or a
    vector with one feature for each row. The sparse ones come first, and the last column varies fastest.

    If the result's values are strings, they are the features with the `separator` between them.
    Otherwise they are hashes, modulo `buckets`. A hash starts from the `key`, or from the first feature
    without one, and takes in each further integer, or each string's `farm` hash.
  }];
  let arguments = (ins Variadic<RankedTensorOf<[I64, Dtf_StringType]>>:$sparse,
                       Variadic<RankedTensorOf<[I64, Dtf_StringType]>>:$dense,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$buckets,
                       OptionalAttr<I64Attr>:$key, DefaultValuedStrAttr<StrAttr, "">:$separator);
  let results = (outs 2DTensorOf<[I64]>:$indices, 1DTensorOf<[I64, Dtf_StringType]>:$values,
                      1DTensorOf<[I64]>:$shape);
  let assemblyFormat = "(`sparse` `(` $sparse^ `)`)? (`dense` `(` $dense^ `)`)? (`buckets` $buckets^)? "
                       # "(`key` $key^)? (`separator` $separator^)?" # Types;
  let hasVerifier = 1;
}

def Dtf_SplitStringsOp : Dtf_RegroupsStringsOp<"split_strings",
    "The pieces of each string between separators, as the rows of a sparse matrix"> {
  let description = [{
    It cuts as Python's `split` does, at most `limit` times. An empty separator stands for runs of
    white space.

    With `any_of`, it cuts at each of the separator's bytes instead, or between all bytes if there are
    none, and an empty string has no pieces. `skips_empty` leaves out the empty pieces.
  }];
  let arguments = (ins Dtf_StringsInRow:$input, Dtf_Text:$separator, UnitAttr:$any_of, UnitAttr:$skips_empty,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$limit);
  let results = (outs 2DTensorOf<[I64]>:$indices, Dtf_StringsInRow:$values, 1DTensorOf<[I64]>:$shape);
  let assemblyFormat = "$input `at` (`any_of` $any_of^)? $separator (`skips_empty` $skips_empty^)? "
                       # "(`limit` $limit^)?" # Types;
}

def Dtf_JoinSegmentsOp : Dtf_RegroupsStringsOp<"join_segments",
    "Puts the rows of strings that belong to each segment end to end, column by column"> {
  let description = "Each row has a segment's number, which is less than `count`. The rows keep their order.";
  let arguments = (ins 2DTensorOf<[Dtf_StringType]>:$input, 1DTensorOf<[I64]>:$segments, Dtf_Size:$count,
                       DefaultValuedStrAttr<StrAttr, "">:$separator);
  let results = (outs 2DTensorOf<[Dtf_StringType]>:$result);
  let assemblyFormat = "$input `by` $segments `count` $count (`separator` $separator^)?" # Types;
}

def Dtf_NgramsOp : Dtf_RegroupsStringsOp<"ngrams", "Joins each run of neighbouring words in each row"> {
  let description = [{
    Row `i` has the words from `splits[i]` up to `splits[i + 1]`, and the result has the same form. It
    has the runs of the first width, then those of the second, and so on.

    A row is padded with that many `left` and `right` words, but never with a whole run of them. A
    negative `padding` is as wide as that allows. With `keeps_short`, a row that has words but no run
    becomes one.
  }];
  let arguments = (ins Dtf_StringsInRow:$words, 1DTensorOf<[I64]>:$splits, DenseI64ArrayAttr:$widths,
                       DefaultValuedStrAttr<StrAttr, "">:$separator, DefaultValuedAttr<I64Attr, "0">:$padding,
                       DefaultValuedStrAttr<StrAttr, "">:$left, DefaultValuedStrAttr<StrAttr, "">:$right,
                       UnitAttr:$keeps_short);
  let results = (outs Dtf_StringsInRow:$ngrams, 1DTensorOf<[I64]>:$ngram_splits);
  let assemblyFormat = "$words `splits` $splits `widths` $widths (`separator` $separator^)? (`padding` $padding^)? "
      # "(`left` $left^)? (`right` $right^)? (`keeps_short` $keeps_short^)?" # Types;
  let hasVerifier = 1;
}

class Dtf_Utf8Op<string mnemonic, string opSummary> : Dtf_RegroupsStringsOp<mnemonic, opSummary> {
  dag Errors = (ins Dtf_UnicodeErrors:$errors,
                    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<0x10FFFF>]>,
                                      "65533">:$replacement);
  string ErrorsFormat = " `errors` $errors (`replacement` $replacement^)? ";
}

def Dtf_DecodeUtf8Op : Dtf_Utf8Op<"decode_utf8", "The code points of each string, and the byte at which each starts"> {
  let description = [{
    String `i` gives those from `splits[i]` up to `splits[i + 1]`. A malformed sequence fails the step
    if `errors` is `strict`, is dropped with `ignore`, and becomes the replacement with `replace`. With
    `controls`, the code points below 32 are dropped or replaced too.
  }];
  let arguments = !con((ins Dtf_StringsInRow:$input), Errors, (ins UnitAttr:$controls));
  let results = (outs 1DTensorOf<[I64]>:$splits, 1DTensorOf<[I32]>:$points, 1DTensorOf<[I64]>:$starts);
  let assemblyFormat = "$input" # ErrorsFormat # "(`controls` $controls^)?" # Types;
}

def Dtf_EncodeUtf8Op : Dtf_Utf8Op<"encode_utf8", "The strings of rows of code points"> {
  let description = "It undoes `dtf.decode_utf8`, and treats a number that is no character as that does a malformed sequence.";
  let arguments = !con((ins 1DTensorOf<[I32]>:$points, 1DTensorOf<[I64]>:$splits), Errors);
  let results = (outs Dtf_StringsInRow:$result);
  let assemblyFormat = "$points `splits` $splits" # ErrorsFormat # Types;
}

// Instructions.

foreach op = [Dtf_EditStringsOp, Dtf_StringLengthOp, Dtf_SubstringOp, Dtf_RegexMatchOp, Dtf_RegexReplaceOp,
              Dtf_HashOp, Dtf_SplitStringsOp, Dtf_JoinSegmentsOp, Dtf_NgramsOp, Dtf_DecodeUtf8Op,
              Dtf_EncodeUtf8Op] in
  def : Dtf_Instruction<op>;
def : Dtf_Instruction<Dtf_CrossOp, (ins Dtf_Derived<I64Attr, "op.getSparse().size() / 3">:$sparse_columns)>;
