// Ops that record the compiler's plan: where nodes went, what travels, and what is fused.

include "mlir/IR/SymbolInterfaces.td"

// It never runs.
def Dtf_Record : Dtf_Bookkeeping<Dtf_CpuOnly>;

def Dtf_OriginOp : Dtf_Op<"origin",
    [NoTerminator, SingleBlock, NoRegionArguments, IsolatedFromAbove, Dtf_Record]> {
  let summary = "Lists the nodes of the source program";
  let description = "It computes nothing, and stays until the bundle is written.";
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
}

def Dtf_NodeOp : Dtf_Op<"node", [HasParent<"OriginOp">, Dtf_Record]> {
  let summary = "One node of the source program";
  let description = [{
    The ops that are `with` its name are placed as one, by this op's request. The importer writes a
    node for each of the graph's, and `dtf-place` adds one for every other op. Since nodes outlive
    folding and fusion, the placement log is complete.

    - `colocated`: the nodes and groups that it must share a device with.
    - `follows`: the resource that it uses, whose device overrules its own request.
    - `resource`: it declares state of this many bytes. `shared_as` is that state's key.
    - `declares`: the type of that state, if checkpoints hold it. They call it `saved_as`, or else by
      its key. With `saved_part`, it is that part of a larger tensor there, as in `dtf.save`.
    - `unused`: the run does not need it, but it still constrains the others, or is to be saved.
    - `because`: why it is where it is, once it is placed.
  }];
  let arguments = (ins StrAttr:$node_name, StrAttr:$kind, OptionalAttr<StrArrayAttr>:$colocated,
                       OptionalAttr<StrAttr>:$follows, OptionalAttr<I64Attr>:$resource,
                       OptionalAttr<StrAttr>:$shared_as, UnitAttr:$unused,
                       OptionalAttr<StrAttr>:$because,
                       OptionalAttr<TypeAttrOf<AnyTypeOf<[Dtf_VariableType, Dtf_TableType]>>>:$declares,
                       OptionalAttr<StrAttr>:$saved_as, OptionalAttr<StrAttr>:$saved_part);
  let assemblyFormat = [{
    $node_name `is` $kind `` custom<Placement>(attr-dict)
    oilist(`colocated` $colocated | `follows` $follows | `resource` $resource
           | `shared_as` $shared_as | `declares` $declares | `saved_as` $saved_as
           | `saved_part` $saved_part | `unused` $unused | `because` $because)
  }];
}

def Dtf_SendOp : Dtf_Op<"send",
    [Dtf_OrderedOpInterface, MemoryEffects<[MemWrite]>, AttrSizedOperandSegments, Dtf_Bookkeeping<Dtf_GpuKernel>]> {
  let summary = "Sends a tensor, or just the fact that its tokens are there, to another device";
  let description = [{
    It never waits for the receiver. A channel delivers in order, and has one send and one receive.
    Created by `dtf-insert-send-recv`.
  }];
  let arguments = (ins Optional<Dtf_Tensor>:$value, Dtf_DeviceAttr:$destination, I64Attr:$channel,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "($value^)? `to` custom<Device>($destination) `channel` $channel" # After
                       # Placement # "(`:` type($value)^)?";
}

def Dtf_RecvOp : Dtf_Op<"recv",
    [Dtf_Waiting, Dtf_OrderedOpInterface, MemoryEffects<[MemRead, MemWrite]>, Dtf_Bookkeeping<Dtf_GpuCarrier>]> {
  let summary = "Receives what the `dtf.send` on a channel sends";
  let description = [{
    It holds no thread while it waits, and wakes if the step is cancelled. It consumes a message, so
    it stays even when its results are unused. Created by `dtf-insert-send-recv`.
  }];
  let arguments = (ins Dtf_DeviceAttr:$source, I64Attr:$channel, Variadic<Dtf_TokenType>:$after);
  let results = (outs Optional<Dtf_Tensor>:$value, Dtf_TokenType:$done);
  let assemblyFormat = "`from` custom<Device>($source) `channel` $channel" # After # Placement
                       # "(`:` type($value)^)?";
}

class Dtf_TurnOp<string mnemonic, string opSummary, list<Trait> traits = []>
    : Dtf_EffectOp<mnemonic, [MemRead, MemWrite], !listconcat([Dtf_Bookkeeping<Dtf_GpuCarrier>], traits)> {
  let summary = opSummary;
  let description = [{
    Steps of one run that are in flight together use a resource in turn. Each turn has a number
    within its task, and one op of each kind. Created by `dtf-overlap-steps`.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$turn, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$turn" # After # Placement;
}

def Dtf_TakeTurnOp
    : Dtf_TurnOp<"take_turn", "Waits until the step before has passed a turn on", [Dtf_Waiting]>;
def Dtf_PassTurnOp : Dtf_TurnOp<"pass_turn", "Lets the next step take a turn">;

def Dtf_FusionOp : Dtf_Op<"fusion",
    [Pure, NoRegionArguments, SingleBlock, Dtf_OwnSizes, Dtf_Undivided, Dtf_WorkPerElement<1>, Dtf_MayAlias,
     Dtf_NoGradient, Dtf_OwnGpuRole]> {
  let summary = "Ops that become one loop nest";
  let description = [{
    The loops run over the first result, or over its input if that is a reduction, and any other
    result has that shape. On a GPU, several like reductions may come first. One that goes by rows may
    also use its reductions, which are along the last axis. A fusion of scalars may hold branches and loops.
    Created by `dtf-fuse` and the passes that merge its fusions, and replaced by `dtf-convert-to-linalg`.
  }];
  let results = (outs Variadic<Dtf_PlainTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = Placement # "`:` custom<TypeList>(type($results)) $region";
  let hasRegionVerifier = 1;
}

def Dtf_LaunchOp : Dtf_Op<"launch",
    [Dtf_OrderedOpInterface, AttrSizedOperandSegments, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>, Dtf_Opaque<Dtf_OwnWork, Dtf_NoAliasing, Dtf_OwnGpuRole>]> {
  let summary = "Calls a generated kernel";
  let description = [{
    `dim_steps` are triples, as `dtf::DimStep` defines them, that work out and check every size. The
    next attributes name steps by position: `loop_dims` the loops, and `result_dims` the dimensions
    of all results in turn. Threads can share a `parallel` kernel. Inputs that are variables come
    first, and are replaced by the first results; if it is `sparse`, only in the rows that the next
    input lists. It has effects only on those variables. The first result may take the memory of an
    input that `overwrites` lists, if that has its shape and no other use. A sparse kernel with
    `row_inputs` can compute one row at a time, in place: those inputs have a row for each that is updated.
    With `product`, the kernel gets, block by block, that input transposed times the last one in its place.
    Created by `dtf-convert-to-linalg`.
  }];
  let arguments = (ins SymbolRefAttr:$kernel,
                       Variadic<AnyTypeOf<[Dtf_Tensor, Dtf_VariableType]>>:$inputs,
                       Variadic<Dtf_TokenType>:$after, DenseI64ArrayAttr:$dim_steps,
                       DenseI64ArrayAttr:$loop_dims, DenseI64ArrayAttr:$result_dims,
                       I64Attr:$element_cost, UnitAttr:$parallel, UnitAttr:$sparse,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$overwrites,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$row_inputs, OptionalAttr<I64Attr>:$product);
  let results = (outs Variadic<Dtf_PlainTensor>:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$kernel `(` $inputs `)`" # After
      # "`dims` $dim_steps `loops` $loop_dims `shapes` $result_dims "
      # "`cost` $element_cost (`parallel` $parallel^)? (`sparse` $sparse^)? "
      # "(`overwrites` $overwrites^)? (`row_inputs` $row_inputs^)? (`product` $product^)?" # Placement
      # "`:` functional-type($inputs, $values)";
  let hasVerifier = 1;
}

// Instructions.

def : Dtf_Instruction<Dtf_SendOp, (ins Dtf_Derived<StrAttr, "taskOf(op.getDestination())">:$task),
                      effect = "None"> {
  let omitted = ["destination"];
  let relays = 1;
}
def : Dtf_Instruction<Dtf_RecvOp, (ins Dtf_Derived<StrAttr, "taskOf(op.getSource())">:$task),
                      effect = "None"> {
  let omitted = ["source"];
  let relays = 1;
}
foreach op = [Dtf_TakeTurnOp, Dtf_PassTurnOp] in
  def : Dtf_Instruction<op, effect = "None">;
def : Dtf_Instruction<Dtf_LaunchOp, (ins Dtf_Derived<I64Attr, "countVariables(op)">:$num_variables),
                      effect = "numVariables > 0 ? Variables : None">;

// `to_gpu` is the index of the receiver, if that is another GPU of the same task.
def : Dtf_GpuInstruction<Dtf_SendOp, (ins OptionalAttr<I64Attr>:$to_gpu)>;
// The kernel takes the addresses of the inputs in `reads`, and the sizes of the steps in `size_steps`.
// With `outputs_per_block`, one pass gives the first `num_reductions` results. It makes several passes
// over each row if it has `threads_per_row`. One that `only_moves` the elements of its input may turn
// out to leave them in their order. A sparse update has the settings for its rows.
def : Dtf_GpuInstruction<Dtf_LaunchOp,
    (ins DenseI64ArrayAttr:$reads, DenseI64ArrayAttr:$size_steps,
         DefaultValuedAttr<I64Attr, "1">:$elements_per_thread,
         DefaultValuedAttr<I64Attr, "0">:$outputs_per_block, DefaultValuedAttr<I64Attr, "1">:$num_reductions,
         DefaultValuedAttr<I64Attr, "0">:$threads_per_row, OptionalAttr<SymbolRefAttr>:$combine,
         UnitAttr:$only_moves, Dtf_RowSettings)>;
