// Ops that choose among positions, classes or boxes: by searching, or at random.

def Dtf_SearchSortedOp : Dtf_Op<"search_sorted",
    [Pure, AllElementTypesMatch<["input", "sorted"]>, AllShapesMatch<["input", "result"]>, Dtf_SizesOfInput,
     Dtf_OwnSharding, Dtf_SerialWork, Dtf_NoAliasing, Dtf_ZeroGradient, Dtf_CpuOnly]> {
  let summary = "For each element, how many of a sorted row are not larger, or with `left` are smaller";
  let description = [{
    One sorted vector serves all elements, which puts them into buckets. A sorted matrix has a row for
    each row of the input. A NaN comes after all, or with `left` before all.
  }];
  let arguments = (ins Dtf_NumberTensor:$input, Dtf_NumberTensor:$sorted, UnitAttr:$left);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "$input `in` $sorted (`left` $left^)?" # Placement # "`:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Dtf_NonMaxSuppressionOp : Dtf_Op<"non_max_suppression",
    [Pure, Dtf_OpaqueSizes, Dtf_MixesRows, Dtf_SerialWork, Dtf_MayAlias, Dtf_NoGradient, Dtf_CpuOnly]> {
  let summary = "Picks up to `count` boxes, best first, and passes over those that overlap one it has picked";
  let description = [{
    A box is two opposite corners, and needs a score above `threshold`. It is passed over if the area of an
    intersection is more than `overlap` times that of the union. With a `sigma` above 0, its score is
    multiplied by `exp(-ratio^2 / (2 sigma))` instead. The results are the picked boxes' numbers and scores.
  }];
  defvar Scalar = Dtf_ScalarOf<F32, "tensor<f32>", "getF32Type()">;
  let arguments = (ins 2DTensorOf<[F32]>:$boxes, 1DTensorOf<[F32]>:$scores, Dtf_Size:$count, Scalar:$overlap,
                       Scalar:$threshold, Scalar:$sigma);
  let results = (outs 1DTensorOf<[I64]>:$picked, 1DTensorOf<[F32]>:$picked_scores);
  let assemblyFormat = "$boxes `,` $scores `count` $count `overlap` $overlap `threshold` $threshold `sigma` $sigma"
      # Placement # "`:` `(` type($boxes) `,` type($scores) `)` `->` `(` type($picked) `,` type($picked_scores) `)`";
}

// Each number that it draws depends on those before, so it is never drawn in parts.
class Dtf_SerialDrawOp<string mnemonic, string opSummary, list<Trait> traits>
    : Dtf_EffectOp<mnemonic, [MemRead, MemWrite],
                   !listconcat([Dtf_RandomOpInterface, AttrSizedOperandSegments, Dtf_Undivided, Dtf_SerialWork,
                                Dtf_MayAlias, Dtf_ZeroGradient, Dtf_CpuOnly], traits)> {
  let summary = opSummary;
  dag Stream = (ins Variadic<Dtf_TokenType>:$after, DefaultValuedAttr<I64Attr, "0">:$seed,
                    DefaultValuedAttr<I64Attr, "0">:$seed2, DefaultValuedStrAttr<StrAttr, "">:$stream);
  string Seed = " (`seed` $seed^)? (`seed2` $seed2^)? (`stream` $stream^)? ";
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getPartMutable() { return {getOperation(), 0, 0}; }
    ::mlir::OperandRange getPart() { return getPartMutable(); }
    ::mlir::Value getKey() { return {}; }
    uint64_t getAxis() { return 0; }
    void setAxis(uint64_t) {}
  }];
}

def Dtf_RandomPermutationOp : Dtf_SerialDrawOp<"random_permutation",
    "The numbers 0, 1, 2 and so on in a random order", [Dtf_GivenSizes]> {
  let description = "Its seeds and its stream are as those of `dtf.random_uniform`. `dtf.gather` makes it a shuffle.";
  let arguments = !con((ins Variadic<Dtf_Size>:$sizes), Stream);
  let results = (outs 1DTensorOf<[I64]>:$result, Dtf_TokenType:$done);
  let assemblyFormat = Sizes # Seed # After # Placement # "`:` type($result)";
}

def Dtf_SampleCandidatesOp : Dtf_SerialDrawOp<"sample_candidates",
    "Draws `count` classes below `range`, for a sampled loss",
    [Dtf_OpaqueSizes, AllShapesMatch<["classes", "class_counts"]>]> {
  let description = [{
    The distribution is `uniform`, `log_uniform`, `fixed` by one of the `weights` for each class, or
    `learned` from the true classes of all earlier calls. With `unique`, no class is drawn twice.

    The results are the candidates, how often such a draw is expected to hold each of the true classes,
    and the same for each candidate. Its seeds and its stream are as those of `dtf.random_uniform`.
  }];
  let arguments = !con((ins Dtf_Sampler:$sampler, RankedTensorOf<[I64]>:$classes,
                            Optional<1DTensorOf<[F32]>>:$weights, ConfinedAttr<I64Attr, [IntPositive]>:$count,
                            ConfinedAttr<I64Attr, [IntPositive]>:$range, UnitAttr:$unique), Stream);
  let results = (outs 1DTensorOf<[I64]>:$candidates, RankedTensorOf<[F32]>:$class_counts,
                      1DTensorOf<[F32]>:$candidate_counts, Dtf_TokenType:$done);
  let assemblyFormat = "$sampler $classes (`weights` `(` $weights^ `:` type($weights) `)`)? `count` $count "
      # "`range` $range (`unique` $unique^)?" # Seed # After # Placement
      # "`:` type($classes) `->` type($candidates) `,` type($class_counts) `,` type($candidate_counts)";
  let hasVerifier = 1;
}

// Instructions.

foreach op = [Dtf_SearchSortedOp, Dtf_NonMaxSuppressionOp] in
  def : Dtf_Instruction<op>;
foreach op = [Dtf_RandomPermutationOp, Dtf_SampleCandidatesOp] in
  def : Dtf_Instruction<op, effect = "None">;
