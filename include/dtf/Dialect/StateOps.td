// Ops with effects, and the state that they act on.

class Dtf_EffectOp<string mnemonic, list<MemoryEffect> effects, list<Trait> traits = []>
    : Dtf_Op<mnemonic, !listconcat([Dtf_OrderedOpInterface, MemoryEffects<effects>], traits)>;

def Dtf_VariableOp : Dtf_Op<"variable", [Pure, Dtf_ResourceOpInterface, Dtf_Bookkeeping<Dtf_OnGpuHost>]> {
  let summary = "Names a variable";
  let description = [{
    The variable lives in the task of this op's device, and every program that names it there shares
    it. An op that takes the handle runs on that device, whatever it asks for.
  }];
  let arguments = (ins StrAttr:$shared_name, DefaultValuedStrAttr<StrAttr, "">:$container);
  let results = (outs Dtf_VariableType:$handle);
  let assemblyFormat =
      "$shared_name (`in` $container^)?" # Placement # "`:` custom<Held>(type($handle))";
}

class Dtf_Holds<string variable, string value>
    : TypesMatchWith<value # " has the variable's type", variable, value,
                     "::llvm::cast<::dtf::VariableType>($_self).getHeld()">;

def Dtf_ReadOp : Dtf_EffectOp<"read", [MemRead],
    [Dtf_Holds<"variable", "result">, Dtf_OpaqueSizes, Dtf_Undivided, Dtf_HandsOnReferences, Dtf_MayAlias,
     Dtf_PassesGradient, Dtf_GpuKernel]> {
  let summary = "A snapshot of a variable, which later writes leave alone";
  let arguments = (ins Dtf_VariableType:$variable, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Tensor:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$variable" # After # Placement # "`:` custom<Held>(type($variable))";
}

def Dtf_RefreshOp : Dtf_EffectOp<"refresh", [MemRead],
    [Dtf_Holds<"variable", "snapshot">, Dtf_Holds<"variable", "result">, Dtf_Bookkeeping<Dtf_GpuKernel>]> {
  let summary = "Reads a variable again if it is on this op's device, and keeps the snapshot if not";
  let description = [{
    This is what a consumer of TensorFlow 1's `v/read` sees, since that aliases the variable. The op
    does not follow the variable. `dtf-place` replaces it.
  }];
  let arguments = (ins Dtf_Tensor:$snapshot, Dtf_VariableType:$variable,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Tensor:$result, Dtf_TokenType:$done);
  let assemblyFormat =
      "$snapshot `from` $variable" # After # Placement # "`:` custom<Held>(type($variable))";
}

def Dtf_IsInitializedOp : Dtf_EffectOp<"is_initialized", [MemRead],
    [Dtf_Opaque<Dtf_HandsOnReferences, Dtf_NoAliasing, Dtf_OnGpuHost>]> {
  let summary = "Whether a variable has been assigned";
  let arguments = (ins Dtf_VariableType:$variable, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Predicate:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$variable" # After # Placement # "`:` custom<Held>(type($variable))";
}

def Dtf_VersionOp : Dtf_EffectOp<"version", [MemRead], [Dtf_Bookkeeping<Dtf_OnGpuHost>]> {
  let summary = "A number that each write to a variable raises by 1";
  let description = [{
    It starts anywhere. A copy of the variable is out of date once it has changed.
    Created by `dtf-divide-batch`, for the mirrors of an all-reduce.
  }];
  let arguments = (ins Dtf_VariableType:$variable, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Size:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$variable" # After # Placement # "`:` custom<Held>(type($variable))";
}

class Dtf_WriteOp<string mnemonic, string opSummary, Type type, Trait answers>
    : Dtf_EffectOp<mnemonic, [MemRead, MemWrite], [answers]> {
  let summary = opSummary;
  let arguments = (ins Dtf_VariableType:$variable, type:$value, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$variable `,` $value" # After # Placement
                       # "`:` custom<HeldAndValue>(type($variable), type($value))";
  let hasVerifier = 1;
}

// It reads the variable, and writes it too.
def Dtf_Accumulates : TraitList<[Dtf_Opaque<Dtf_Work<"work.bytes += work.bytesOf(getVariable())">, Dtf_MayAlias,
                                            Dtf_GpuKernel>, Dtf_Decomposes, Dtf_FusesProducers]>;

def Dtf_AssignOp
    : Dtf_WriteOp<"assign", "Sets a variable, and so initializes it", Dtf_Tensor, Dtf_Bookkeeping<Dtf_GpuKernel>>;
def Dtf_AssignAddOp : Dtf_WriteOp<"assign_add", "Adds to a variable, atomically", Dtf_NumberTensor, Dtf_Accumulates>;
def Dtf_AssignSubOp
    : Dtf_WriteOp<"assign_sub", "Subtracts from a variable, atomically", Dtf_NumberTensor, Dtf_Accumulates>;

def Dtf_AssignRowsOp : Dtf_EffectOp<"assign_rows", [MemRead, MemWrite],
    [Dtf_Opaque<Dtf_Work<"work.copyOnly(getRows())">, Dtf_MayAlias, Dtf_GpuKernel>]> {
  let summary = "Combines rows into a variable as `dtf.scatter` does, atomically and in place";
  let arguments = (ins Dtf_Combining:$combining, Dtf_VariableType:$variable, Dtf_IntegerTensor:$indices,
                       Dtf_Tensor:$rows, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$combining $variable `[` $indices `]` `,` $rows" # After # Placement
                       # "`:` custom<Held>(type($variable)) `,` type($indices) `,` type($rows)";
  let hasVerifier = 1;
}

def Dtf_UpdateOp : Dtf_EffectOp<"update", [MemRead, MemWrite],
    [AttrSizedOperandSegments, SingleBlock, Dtf_Opaque<Dtf_OwnWork, Dtf_MayAlias, Dtf_GpuKernel>]> {
  let summary = "Replaces variables of one shape by an elementwise function of them, atomically";
  let description = [{
    The body gets the present values and yields the new ones, which are also the results. It becomes
    one loop, which works in place unless a snapshot is still in use. Every optimizer is one of these.

    With `rows`, it sees and replaces only those rows of each variable. One that repeats is updated
    once for each time, in turn.

    On a CPU, the body may begin with the `dtf.matmul` that gives a gradient. `dtf-fuse-updates` puts it there.
  }];
  let arguments = (ins Variadic<Dtf_VariableType>:$variables, Optional<1DTensorOf<[Dtf_Integer]>>:$rows,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Variadic<Dtf_PlainTensor>:$values, Dtf_TokenType:$done);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$variables (`rows` `(` $rows^ `:` type($rows) `)`)?" # After # Placement
      # "`:` custom<AllHeld>(type($variables), type($values), ref(type($rows))) $region";
  let extraClassDeclaration = [{
    /// The type of what the body sees of a variable, given the type of the rows, which may be null.
    static ::mlir::RankedTensorType partOf(VariableType variable, ::mlir::Type rows);
  }];
  let hasRegionVerifier = 1;
}

// What a number takes of the time of a normal one.
def Dtf_DrawsNormal : Dtf_Work<"work.draw(1)">;
def Dtf_DrawsUniform : Dtf_Work<"work.draw(0.5)">;

def Dtf_RandomKey : Type<And<[1DTensorOf<[I64]>.predicate,
                              CPred<"::llvm::cast<::mlir::ShapedType>($_self).getDimSize(0) == 3">]>,
                         "tensor<3xi64>", "::mlir::RankedTensorType">;

// A GPU cannot draw a part, and its host reads the bounds.
class Dtf_RandomOp<string mnemonic, string opSummary, Type type, Trait work, dag bounds = (ins)>
    : Dtf_EffectOp<mnemonic, [MemRead, MemWrite],
                   [Dtf_RandomOpInterface, Dtf_GivenSizes, AttrSizedOperandSegments,
                    Dtf_Sharding<"shardingOfDraw(*this)">, work, Dtf_NoAliasing, Dtf_ZeroGradient,
                    Dtf_GpuRole<"getPart().empty() ? Kernel : None",
                                !if(!empty(bounds), "false", "index < " # !size(bounds))>]> {
  let summary = opSummary;
  let description = [{
    With a seed, the numbers are TensorFlow's Philox stream for those seeds. Without, each client and
    task draws its own. The stream belongs to the client and the op's name, or to the `stream` that it
    names. Ops of one stream draw from it in program order.

    With a `key`, there is no stream, and the numbers depend on that alone. It holds Philox's key, and
    then the upper and the lower half of its counter.

    With `part(%start, %whole)`, the result is a slice of a larger draw, which is never made: that
    one has the size `whole` along `axis`, where the slice begins at `start`. The `position` is
    those two, and then the key.
  }];
  let arguments = !con(bounds, (ins Variadic<Dtf_Size>:$sizes,
                                    Variadic<AnyTypeOf<[Dtf_Size, Dtf_RandomKey]>>:$position,
                                    Variadic<Dtf_TokenType>:$after,
                                    DefaultValuedAttr<I64Attr, "0">:$seed,
                                    DefaultValuedAttr<I64Attr, "0">:$seed2,
                                    DefaultValuedAttr<I64Attr, "0">:$axis,
                                    DefaultValuedStrAttr<StrAttr, "">:$stream));
  let results = (outs type:$result, Dtf_TokenType:$done);
  string Seed = " `` custom<Position>($position, type($position)) (`axis` $axis^)? (`seed` $seed^)? "
                # "(`seed2` $seed2^)? (`stream` $stream^)? ";
  let assemblyFormat = Sizes # Seed # After # Placement # "`:` type($result)";
  let extraClassDeclaration = [{
    ::mlir::Value getKey() {
      ::mlir::Value last = getPosition().empty() ? nullptr : getPosition().back();
      return last && ::llvm::cast<::mlir::ShapedType>(last.getType()).getRank() == 1 ? last : nullptr;
    }
    ::mlir::OperandRange getPart() { return getPosition().drop_back(getKey() ? 1 : 0); }
    ::mlir::MutableOperandRange getPartMutable() { return getPositionMutable().slice(0, getPart().size()); }
  }];
}

def Dtf_RandomUniformOp : Dtf_RandomOp<"random_uniform", "Draws from [0, 1)", Dtf_FloatTensor, Dtf_DrawsUniform>;
def Dtf_RandomNormalOp
    : Dtf_RandomOp<"random_normal", "Draws from the standard normal distribution", Dtf_FloatTensor, Dtf_DrawsNormal>;
def Dtf_RandomTruncatedNormalOp
    : Dtf_RandomOp<"random_truncated_normal", "Draws normal numbers within (-2, 2)", Dtf_FloatTensor, Dtf_DrawsNormal>;
def Dtf_RandomIntOp : Dtf_RandomOp<"random_int", "Draws from [low, high)", RankedTensorOf<[I32, I64]>,
                                   Dtf_DrawsUniform, (ins Dtf_Size:$low, Dtf_Size:$high)> {
  let assemblyFormat = "$low `to` $high" # Sizes # Seed # After # Placement # "`:` type($result)";
}

def Dtf_PrintOp : Dtf_EffectOp<"print", [MemWrite],
    [AttrSizedOperandSegments, Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_NoAliasing, Dtf_CpuOnly>]> {
  let summary = "Writes a message and tensors to its task's standard error";
  let arguments = (ins StrAttr:$message, Variadic<Dtf_Tensor>:$values,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$message (`(` $values^ `:` type($values) `)`)?" # After # Placement;
}

def Dtf_AssertOp : Dtf_EffectOp<"assert", [MemWrite],
    [AttrSizedOperandSegments, Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_NoAliasing, Dtf_GpuKernel>]> {
  let summary = "Fails the step, with a message and tensors, unless every element is true";
  let arguments = (ins Dtf_BoolTensor:$condition, StrAttr:$message, Variadic<Dtf_Tensor>:$values,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `:` type($values) `)`)?" # After
                       # Placement # "`:` type($condition)";
}

def Dtf_TaskIndexOp : Dtf_Op<"task_index",
    [Pure, Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_OnGpuHost>]> {
  let summary = "The index of the task that this op is placed on";
  let description = "`dtf-place` replaces it by a constant.";
  let results = (outs Dtf_Size:$result);
  let assemblyFormat = Placement;
}

def Dtf_JoinOp : Dtf_Op<"join", [Pure, Dtf_Bookkeeping<Dtf_OnGpuHost>]> {
  let summary = "A token for all of these tokens";
  let description = "It needs no device: a consumer waits for the tokens themselves.";
  let arguments = (ins Variadic<Dtf_TokenType>:$tokens);
  let results = (outs Dtf_TokenType:$result);
  let assemblyFormat = "`(` $tokens `)`" # Placement;
  let hasFolder = 1;
}

def Dtf_AwaitOp : Dtf_Op<"await",
    [MemoryEffects<[MemWrite]>, Dtf_Opaque<Dtf_HandsOnReferences, Dtf_NoAliasing, Dtf_GpuCarrier>]> {
  let summary = "A token for a tensor having been computed";
  let description = "It makes a step compute a tensor that nothing else uses.";
  let arguments = (ins Dtf_Tensor:$input);
  let results = (outs Dtf_TokenType:$result);
  let assemblyFormat = "$input" # Placement # "`:` type($input)";
}

// Instructions.

def : Dtf_Instruction<Dtf_VariableOp, (ins Dtf_HandleType:$type)>;
def : Dtf_Instruction<Dtf_ReadOp, (ins Dtf_PackedFor:$packed_for)>;
def : Dtf_Instruction<Dtf_IsInitializedOp>;
def : Dtf_Instruction<Dtf_VersionOp>;
foreach op = [Dtf_AssignOp, Dtf_AssignRowsOp] in
  def : Dtf_Instruction<op, (ins Dtf_HeldShape:$shape), effect = "Variables">;
foreach op = [Dtf_PrintOp, Dtf_AssertOp, Dtf_AwaitOp] in
  def : Dtf_Instruction<op, effect = "None">;
def : Dtf_Instruction<Dtf_JoinOp> { let relays = 1; }

def : Dtf_GpuInstruction<Dtf_ReadOp>;
def : Dtf_GpuInstruction<Dtf_AssignOp, (ins OptionalAttr<SymbolRefAttr>:$replace)>;
def : Dtf_GpuInstruction<Dtf_AssignRowsOp, (ins Dtf_RowSettings)>;
def : Dtf_GpuInstruction<Dtf_AssertOp, (ins SymbolRefAttr:$check_all)>;

foreach op = [Dtf_RandomUniformOp, Dtf_RandomNormalOp, Dtf_RandomTruncatedNormalOp, Dtf_RandomIntOp] in {
  def : Dtf_Instruction<op, (ins Dtf_IsKeyed:$is_keyed), effect = "None">;
  def : Dtf_GpuInstruction<op, (ins SymbolRefAttr:$draw)>;
}
