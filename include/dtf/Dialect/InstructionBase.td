// How an op says that the runtime has a kernel for it. From these records, dtf-tblgen generates a
// struct of attributes for each instruction, the runtime's reader of it and the compiler's writer.
//
// Bundles store attributes by name. So a new one must be optional or have a default, and one that a
// release wrote must stay.

#ifndef DTF_DIALECT_INSTRUCTIONBASE_TD
#define DTF_DIALECT_INSTRUCTIONBASE_TD

include "mlir/IR/OpBase.td"

// An attribute that the instruction has and its op lacks. `expression` computes it from `op`, in
// lib/Target/Instructions.cpp. Without one, whoever emits the instruction sets it.
class Dtf_Derived<Attr attribute, code expression = ""> {
  Attr type = attribute;
  code value = expression;
}

// The instruction has the op's name, its operands less the tokens, its regions as blocks, its
// attributes, and the `Dtf_Derived` ones in `derived`.
//
// `effect` is a `dtf::StateEffect`, as a C++ expression that may use the attributes. An op that
// writes memory must give one, since checkpoints depend on it.
class Dtf_Instruction<Op op, dag derived = (ins), code effect = ""> {
  Op source = op;
  dag derivedAttributes = derived;
  code stateEffect = effect;
  // Attributes of the op that the instruction does without.
  list<string> omitted = [];
  // It only hands on tensors or tokens.
  bit relays = 0;
}

// The instruction `gpu.NAME`. It has the attributes of the CPU's, if there is one, and `settings`,
// which `dtf-convert-to-gpu` leaves in `dtfgpu.offload`. A symbol among them names a kernel, whose
// parameters lib/Target/Gpu/Builtins.h lists.
class Dtf_GpuInstruction<Op op, dag settings = (ins)> {
  Op source = op;
  dag gpuSettings = settings;
}

// Settings that several instructions have. They list it without a name, and their structs derive
// from its struct.
class Dtf_GpuSettings<string name, dag settings> {
  string cppName = name;
  dag gpuSettings = settings;
}

def Dtf_CopySettings : Dtf_GpuSettings<"CopySettings",
    (ins SymbolRefAttr:$copy, SymbolRefAttr:$copy_vectors)>;
// There is a `gather` or a `scatter` for each tensor whose rows move.
def Dtf_RowSettings : Dtf_GpuSettings<"RowSettings",
    (ins OptionalAttr<SymbolRefAttr>:$check_indices, OptionalAttr<SymbolRefAttr>:$settle_owners,
         SymbolRefArrayAttr:$gather, OptionalAttr<SymbolRefAttr>:$gather_vectors,
         SymbolRefArrayAttr:$scatter)>;
// A thread of `finish` takes `finish_lanes` elements. With `bias_only`, cuBLAS can take its place.
// The first release also wrote `bias_and_relu`, which counts for nothing: cuBLAS may drop a NaN.
def Dtf_EpilogueSettings : Dtf_GpuSettings<"EpilogueSettings",
    (ins SymbolRefAttr:$finish, DefaultValuedAttr<I64Attr, "1">:$finish_lanes, UnitAttr:$bias_only,
         UnitAttr:$bias_and_relu)>;
// `small` takes the place of cuBLAS where the product turns out to be small, with its epilogue. Each of
// its blocks computes a tile of the result. `one_row` is for an open number of rows that turns out to be few.
def Dtf_ProductSettings : Dtf_GpuSettings<"ProductSettings",
    (ins UnitAttr:$tf32, OptionalAttr<SymbolRefAttr>:$small, DefaultValuedAttr<I64Attr, "1">:$tile_rows,
         DefaultValuedAttr<I64Attr, "1">:$tile_columns, OptionalAttr<SymbolRefAttr>:$one_row,
         DefaultValuedAttr<I64Attr, "1">:$one_row_columns)>;
// With one group it needs `sweep`, and with several `grouped`. Open sizes may leave that undecided.
// cuDNN can take their place if there is a `transpose_filter`. `depthwise` needs neither.
def Dtf_ConvSettings : Dtf_GpuSettings<"ConvSettings",
    (ins OptionalAttr<SymbolRefAttr>:$sweep, OptionalAttr<SymbolRefAttr>:$grouped,
         OptionalAttr<SymbolRefAttr>:$combine, OptionalAttr<SymbolRefAttr>:$transpose_filter,
         OptionalAttr<SymbolRefAttr>:$depthwise, I64Attr:$elements_per_thread, UnitAttr:$tf32)>;

// The runtime has no types for handles, so it is told their text, and the dimensions of all that
// they hold.
def Dtf_HandleType : Dtf_Derived<StrAttr, "handleTypeOf(op)">;
def Dtf_HeldShape : Dtf_Derived<DefaultValuedAttr<DenseI64ArrayAttr, "{}">, "heldShapeOf(op)">;
// The second operand seldom changes from one step to the next.
def Dtf_SteadyWeights : Dtf_Derived<UnitAttr, "hasSteadyWeights(op)">;
// The operands are bf16, which a kernel has to know before it has seen any.
def Dtf_TakesBFloats : Dtf_Derived<UnitAttr, "op.getA().getType().getElementType().isBF16()">;
// The last operand of a random op is its key.
def Dtf_IsKeyed : Dtf_Derived<UnitAttr, "static_cast<bool>(op.getKey())">;
// A `dtf::PackedFor`: the order in which the task may hold the first result.
def Dtf_PackedFor : Dtf_Derived<DefaultValuedAttr<I64Attr, "0">, "packingOf(op->getResult(0))">;

#endif
