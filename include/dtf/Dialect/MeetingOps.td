// How replicas of one program act as one. `dtf-differentiate` and `dtf-synchronize` build synchronous
// training from these. A round is the number of the step, and a replica is its caller; the run gives both.
//
// Each op may be repeated in a round without effect. So a replica that dies anywhere in a step can
// start that step again, and the round ends as if it had not.

def Dtf_MeetingOp : Dtf_SharedOp<"meeting", "Names a place where replicas meet, round after round",
                                 Dtf_MeetingType>;

def Dtf_OfferOp : Dtf_SharedWriteOp<"offer", "Leaves this replica's tensors for this round",
                                    [AttrSizedOperandSegments]> {
  let description = "Its first offer in a round stands. An offer for a past round is dropped.";
  let arguments = (ins Dtf_MeetingType:$meeting, Variadic<Dtf_NumberTensor>:$values,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$meeting `(` $values `:` type($values) `)`" # After # Placement;
}

def Dtf_MeetOp : Dtf_SharedWriteOp<"meet", "Waits until a quorum of replicas has reached this round",
                                   [Dtf_Waiting]> {
  let description = "Every replica gets the same result: the first of them to come, in ascending order. One that comes after the round has ended gets -1s.";
  let arguments = (ins Dtf_MeetingType:$meeting, ConfinedAttr<I64Attr, [IntPositive]>:$quorum,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs 1DTensorOf<[I64]>:$replicas, Dtf_TokenType:$done);
  let assemblyFormat = "$meeting `quorum` $quorum" # After # Placement # "`:` type($replicas)";
}

def Dtf_TotalOp : Dtf_SharedWriteOp<"total", "Gives every replica the sum of this round's offers"> {
  let description = [{
    It adds up the one tensor that each of `replicas` has offered, or `joins` them along their first
    axis. The meeting keeps the result until a later round asks for its own, and is never claimed.

    A replica that comes after its round has ended gets its `own` tensor back. It loses every claim,
    so nothing depends on that.
  }];
  let arguments = (ins Dtf_MeetingType:$meeting, 1DTensorOf<[I64]>:$replicas, Dtf_NumberTensor:$own,
                       Variadic<Dtf_TokenType>:$after, UnitAttr:$joins);
  let results = (outs Dtf_NumberTensor:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$meeting `of` $replicas (`joins` $joins^)? `or` $own" # After # Placement #
      "`:` type($replicas) `,` type($own) `->` type($result)";
}

def Dtf_ReplicaOp : Dtf_Op<"replica",
    [MemoryEffects<[MemRead]>, Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_OnGpuHost>]> {
  let summary = "Which of the synchronous replicas runs this step, from 0 on";
  let results = (outs Dtf_Size:$result);
  let assemblyFormat = Placement;
}

def Dtf_ClaimOp : Dtf_SharedWriteOp<"claim", "Chooses the one replica that acts on this round's offers",
                                    [AttrSizedOperandSegments, Dtf_Waiting]> {
  let description = [{
    The winner gets the offers of `replicas`, in that order: their sums, or if it `joins` them, their
    concatenations. It must then reach a `dtf.release` without waiting for another task, and its
    step is not cancelled here until it has. The others wait for that, and get undefined values.

    `variables` are those that the winner will write, so that the op is ordered and placed with them.
  }];
  let arguments = (ins Dtf_MeetingType:$meeting, 1DTensorOf<[I64]>:$replicas,
                       Variadic<Dtf_VariableType>:$variables, Variadic<Dtf_TokenType>:$after,
                       UnitAttr:$joins);
  let results = (outs Dtf_Predicate:$won, Variadic<Dtf_NumberTensor>:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$meeting `of` $replicas (`joins` $joins^)? " #
      "(`for` `(` $variables^ `:` type($variables) `)`)?" # After # Placement #
      "`:` type($replicas) (`->` type($values)^)?";
}

def Dtf_ReleaseOp : Dtf_SharedWriteOp<"release", "Ends the round that this replica has claimed"> {
  let arguments = (ins Dtf_MeetingType:$meeting, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$meeting" # After # Placement;
}

// Instructions.

def : Dtf_Instruction<Dtf_MeetingOp>;
def : Dtf_Instruction<Dtf_ReplicaOp>;
foreach op = [Dtf_OfferOp, Dtf_MeetOp, Dtf_TotalOp, Dtf_ReleaseOp] in
  def : Dtf_Instruction<op, effect = "None">;
def : Dtf_Instruction<Dtf_ClaimOp, effect = "Lasting">;
