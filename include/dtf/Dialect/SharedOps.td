// Queues, tables and accumulators: the state through which separate programs meet. As with a
// variable, an op that takes a handle runs on the handle's device.

class Dtf_SharedOp<string mnemonic, string opSummary, Type type, dag more = (ins), string format = "">
    : Dtf_Op<mnemonic, [Pure, Dtf_ResourceOpInterface, Dtf_Bookkeeping<Dtf_CpuOnly>]> {
  let summary = opSummary;
  let description = [{
    It is created by the first program that names it in its task, and all that do share it. One that
    is `private` belongs to its client instead. Naming it with another type is an error.
  }];
  let arguments = !con((ins StrAttr:$shared_name, DefaultValuedStrAttr<StrAttr, "">:$container,
                            UnitAttr:$is_private), more);
  let results = (outs type:$handle);
  let assemblyFormat = "(`private` $is_private^)? $shared_name (`in` $container^)?" # format # Placement
                       # "`:` qualified(type($handle))";
}

def Dtf_QueueOp : Dtf_SharedOp<"queue",
    "Names a queue: first in, first out, unless it `shuffles` and so keeps that many items while it is open",
    Dtf_QueueType,
    (ins OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$capacity,
         OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$shuffles,
         DefaultValuedAttr<I64Attr, "0">:$seed, DefaultValuedAttr<I64Attr, "0">:$seed2, UnitAttr:$pads),
    "(`capacity` $capacity^)? (`shuffles` $shuffles^)? (`seed` $seed^)? (`seed2` $seed2^)? (`pads` $pads^)?">;
def Dtf_TableOp : Dtf_SharedOp<"table", "Names a hash table", Dtf_TableType>;
def Dtf_AccumulatorOp
    : Dtf_SharedOp<"accumulator",
                   "Names an accumulator, which gives the mean unless it `sums`, and takes rows if it is `sparse`",
                   Dtf_AccumulatorType, (ins UnitAttr:$sums, UnitAttr:$sparse), "(`sums` $sums^)? (`sparse` $sparse^)?">;

class Dtf_SharedWriteOp<string mnemonic, string opSummary, list<Trait> traits = []>
    : Dtf_EffectOp<mnemonic, [MemRead, MemWrite], !listconcat([Dtf_HostEffect], traits)> {
  let summary = opSummary;
}

def Dtf_EnqueueOp : Dtf_SharedWriteOp<"enqueue", "Adds an item to a queue, waiting for room",
                                      [AttrSizedOperandSegments, Dtf_Waiting]> {
  let description = [{
    With `many`, the values have a first dimension of items. Those go in as room is made, so there may
    be more than the capacity. It fails if the queue is closed.
  }];
  let arguments = (ins Dtf_QueueType:$queue, Variadic<Dtf_Tensor>:$values,
                       Variadic<Dtf_TokenType>:$after, UnitAttr:$many);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "(`many` $many^)? $queue `(` $values `:` type($values) `)`" # After # Placement
                       # "`:` qualified(type($queue))";
  let hasVerifier = 1;
}

def Dtf_DequeueOp : Dtf_SharedWriteOp<"dequeue", "Takes an item from a queue, waiting for one",
                                      [AttrSizedOperandSegments, Dtf_Waiting]> {
  let description = [{
    With a count, it takes that many and stacks them, with zeros after the smaller ones if the queue `pads`.
    It fails if the queue is closed and has too few,
    though `or_fewer` is content with one. If it fails, is cancelled or `peeks`, the queue keeps the items.
  }];
  let arguments = (ins Dtf_QueueType:$queue, Optional<Dtf_Size>:$count,
                       Variadic<Dtf_TokenType>:$after, UnitAttr:$or_fewer, UnitAttr:$peeks);
  let results = (outs Variadic<Dtf_Tensor>:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$queue (`count` $count^)? (`or_fewer` $or_fewer^)? (`peeks` $peeks^)?" # After # Placement
                       # "`:` qualified(type($queue)) `->` type($values)";
  let hasVerifier = 1;
}

def Dtf_CloseOp : Dtf_SharedWriteOp<"close", "Ends a queue's intake"> {
  let description = "Enqueues that wait already go on, unless it `cancels` them.";
  let arguments = (ins Dtf_QueueType:$queue, Variadic<Dtf_TokenType>:$after, UnitAttr:$cancels);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$queue (`cancels` $cancels^)?" # After # Placement # "`:` qualified(type($queue))";
}

def Dtf_CountOp : Dtf_EffectOp<"count", [MemRead], [Dtf_HostEffect]> {
  let summary = "How many items a queue, keys a table or gradients an accumulator holds";
  let arguments = (ins AnyTypeOf<[Dtf_QueueType, Dtf_TableType, Dtf_AccumulatorType]>:$resource,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Size:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$resource" # After # Placement # "`:` type($resource)";
}

def Dtf_InsertOp : Dtf_SharedWriteOp<"insert", "Sets a table's values for some keys, atomically"> {
  let description = "If it `replaces`, the table forgets all other keys.";
  let arguments = (ins Dtf_TableType:$table, Dtf_Tensor:$keys, Dtf_Tensor:$values,
                       Variadic<Dtf_TokenType>:$after, UnitAttr:$replaces);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$table `[` $keys `]` `,` $values (`replaces` $replaces^)?" # After # Placement
                       # "`:` qualified(type($table)) `,` type($keys) `,` type($values)";
  let hasVerifier = 1;
}

def Dtf_LookupOp : Dtf_EffectOp<"lookup", [MemRead],
    [Dtf_Opaque<Dtf_CopiesOnlyResult, Dtf_MayAlias, Dtf_CpuOnly>]> {
  let summary = "A table's values for some keys, with a fallback for those that it lacks";
  let description = "The fallback is one value, or one for each key.";
  let arguments = (ins Dtf_TableType:$table, Dtf_Tensor:$keys, Dtf_Tensor:$fallback,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Tensor:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$table `[` $keys `]` `else` $fallback" # After # Placement
      # "`:` qualified(type($table)) `,` type($keys) `,` type($fallback) `->` type($result)";
  let hasVerifier = 1;
}

def Dtf_EntriesOp : Dtf_EffectOp<"entries", [MemRead], [Dtf_HostEffect]> {
  let summary = "All of a table's keys and values, in the order of their first insertion";
  let arguments = (ins Dtf_TableType:$table, Variadic<Dtf_TokenType>:$after);
  let results = (outs 1DTensorOf<[Dtf_Integer, Dtf_StringType]>:$keys, Dtf_Tensor:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$table" # After # Placement
                       # "`:` qualified(type($table)) `->` type($keys) `,` type($values)";
  let hasVerifier = 1;
}

def Dtf_AccumulateOp : Dtf_SharedWriteOp<"accumulate", "Adds a gradient to an accumulator"> {
  let description = "A gradient from a step before the accumulator's own is stale, and is dropped.";
  let arguments = (ins Dtf_AccumulatorType:$accumulator, Dtf_FloatTensor:$gradient, Dtf_Size:$step,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$accumulator `,` $gradient `step` $step" # After # Placement
                       # "`:` qualified(type($accumulator)) `,` type($gradient)";
  let hasVerifier = 1;
}

def Dtf_TakeOp : Dtf_SharedWriteOp<"take", "Waits for at least `count` gradients, and takes them all as one",
    [Dtf_Waiting, TypesMatchWith<"result has the accumulator's type", "accumulator", "result",
                                 "::llvm::cast<::dtf::AccumulatorType>($_self).getHeld()">]> {
  let description = "The accumulator moves on to its next step.";
  let arguments = (ins Dtf_AccumulatorType:$accumulator, Dtf_Size:$count, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_FloatTensor:$result, Dtf_TokenType:$done);
  let assemblyFormat = "$accumulator `count` $count" # After # Placement # "`:` qualified(type($accumulator))";
}

def Dtf_SetStepOp : Dtf_SharedWriteOp<"set_step", "Sets an accumulator's step"> {
  let arguments = (ins Dtf_AccumulatorType:$accumulator, Dtf_Size:$step, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$accumulator `,` $step" # After # Placement # "`:` qualified(type($accumulator))";
}

// Instructions.

def : Dtf_Instruction<Dtf_QueueOp, (ins Dtf_HandleType:$type)>;
foreach op = [Dtf_TableOp, Dtf_AccumulatorOp] in
  def : Dtf_Instruction<op, (ins Dtf_HandleType:$type, Dtf_HeldShape:$shape)>;
def : Dtf_Instruction<Dtf_EnqueueOp, (ins Dtf_HeldShape:$shape), effect = "Items">;
foreach op = [Dtf_DequeueOp, Dtf_CloseOp] in
  def : Dtf_Instruction<op, effect = "Items">;
foreach op = [Dtf_CountOp, Dtf_LookupOp, Dtf_EntriesOp] in
  def : Dtf_Instruction<op>;
foreach op = [Dtf_InsertOp, Dtf_AccumulateOp, Dtf_TakeOp, Dtf_SetStepOp] in
  def : Dtf_Instruction<op, effect = "Lasting">;
