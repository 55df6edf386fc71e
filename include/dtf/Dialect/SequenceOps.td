// State that goes from one step of a sequence to the next, such as a decoder's cache. Each sequence
// has its own, on the task of these ops. `dtf-carry-state` creates them.

def Dtf_CarriedOp : Dtf_Op<"carried",
    [MemoryEffects<[MemRead]>, Dtf_SizedOpInterface,
     Dtf_Opaque<Dtf_HandsOnReferences, Dtf_MayAlias, Dtf_GpuCarrier>]> {
  let summary = "What the sequence's step before has carried under a name";
  let description = [{
    The first step gets zeros, whose open dimensions have the `sizes`. A step that is tried again gets
    the same as before. The planner takes a size that starts at 0 to be the one called `length`.
  }];
  let arguments = (ins StrAttr:$key, Variadic<Dtf_Size>:$sizes, DefaultValuedStrAttr<StrAttr, "">:$length);
  let results = (outs Dtf_PlainTensor:$result);
  let assemblyFormat = "$key" # Sizes # "(`length` $length^)?" # Placement # "`:` type($result)";
}

def Dtf_CarryOp : Dtf_EffectOp<"carry", [MemWrite], [Dtf_Bookkeeping<Dtf_GpuCarrier>]> {
  let summary = "Keeps a tensor under a name, for the sequence's next step";
  let description = "It is placed with the `dtf.carried` of that name, and runs whatever is fetched.";
  let arguments = (ins StrAttr:$key, Dtf_PlainTensor:$value, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$key `,` $value" # After # Placement # "`:` type($value)";
}

def Dtf_ExtendOp : Dtf_InferredOp<"extend",
    [AttrSizedOperandSegments, AllElementTypesMatch<["base", "rows"]>, Dtf_OwnSizes, Dtf_OwnSharding,
     Dtf_Work<"work.copyOnly(getRows())">, Dtf_MayAlias, Dtf_NoGradient, Dtf_GpuRole<"Kernel", "index > 1">]> {
  let summary = "A tensor with more rows, which takes no copy of those that it had";
  let description = [{
    The rows follow the base's along the first axis. The result has room to spare, which the next
    `dtf.extend` of it fills. A base without rows fits any rows.

    With `starts`, the result has `length` rows. Each position along the second axis gets the rows from
    its own start on, and zeros where it has none. A start within the base does take a copy.
  }];
  let arguments = (ins Dtf_PlainTensor:$base, Dtf_PlainTensor:$rows, Optional<1DTensorOf<[I64]>>:$starts,
                       Optional<Dtf_Size>:$length);
  let results = (outs Dtf_PlainTensor:$result);
  let assemblyFormat = "$base `,` $rows (`at` $starts^ `:` type($starts))? (`length` $length^)?" # Placement
      # "`:` custom<Signature>(type($base), type($rows), type($result))";
}

// Instructions.

def : Dtf_Instruction<Dtf_CarriedOp> { let omitted = ["length"]; }
def : Dtf_Instruction<Dtf_CarryOp, effect = "None">;
def : Dtf_Instruction<Dtf_ExtendOp>;
def : Dtf_GpuInstruction<Dtf_ExtendOp, (ins Dtf_CopySettings)>;
