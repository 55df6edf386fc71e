// What passes ask of ops. OpRules.h has the types of the answers, and Traits.td the answers that
// several ops share.

#ifndef DTF_DIALECT_INTERFACES_TD
#define DTF_DIALECT_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Dtf_Interface<string name> : OpInterface<name # "OpInterface"> { let cppNamespace = "::dtf"; }

// Every op implements the next six, and none of their methods has a default.

def Dtf_SizeRuleOpInterface : Dtf_Interface<"SizeRule"> {
  let description = "How the sizes of an op's results follow from its operands.";
  let methods = [InterfaceMethod<"The rule for an axis that a result's type leaves open.", "::dtf::SizeRule",
                                 "getSizeRule", (ins "unsigned":$result, "int64_t":$axis)>];
}

def Dtf_ShardingOpInterface : Dtf_Interface<"Sharding"> {
  let description = "Along which axes an op can be computed in pieces.";
  let methods = [InterfaceMethod<"Its rule.", "::dtf::ShardingRule", "getShardingRule", (ins "::dtf::Dims &":$dims)>];
}

def Dtf_WorkOpInterface : Dtf_Interface<"Work"> {
  let description = "What one run of an op does, for the planner.";
  let methods = [InterfaceMethod<"Tells that to `work`.", "void", "estimateWork", (ins "::dtf::WorkEstimate &":$work)>];
}

def Dtf_AliasingOpInterface : Dtf_Interface<"Aliasing"> {
  let description = "Whether an op shares memory with its operands, or with state.";
  let methods = [InterfaceMethod<"How it does.", "::dtf::Aliasing", "getAliasing">];
}

def Dtf_GradientOpInterface : Dtf_Interface<"Gradient"> {
  let description = "An op's gradient, which may be zero, or an error.";
  let methods = [InterfaceMethod<"Adds to the adjoints of its inputs, given those of its results.", "void",
                                 "differentiate", (ins "::dtf::gradients::Backward &":$backward)>];
}

def Dtf_GpuOpInterface : Dtf_Interface<"Gpu"> {
  let description = "What an op does in the partition of a GPU.";
  let methods = [
    InterfaceMethod<"Its role, unless it is given lists.", "::dtf::gpu::Role", "getGpuRole">,
    InterfaceMethod<"Whether the host needs an operand, other than a size of the result, to start it.", "bool",
                    "isReadByHost", (ins "unsigned":$index)>,
  ];
}

// The rest are for the ops that their descriptions fit.

def Dtf_PointwiseOpInterface : Dtf_Interface<"Pointwise"> {
  let description = "An op that joins fused loops.";
  let methods = [InterfaceMethod<"Its cost there, where an addition is 1.", "int64_t", "getCostPerElement">];
}

def Dtf_DecomposableOpInterface : Dtf_Interface<"Decomposable"> {
  let description = "An op that `dtf-decompose` replaces by a formula of others, always or for some types.";
  let methods = [InterfaceMethod<"Builds its result, perhaps in a wider element type. Null if the op stays.",
                                 "::mlir::Value", "decompose", (ins "::dtf::ExprBuilder &":$builder)>];
}

def Dtf_CheckedOpInterface : Dtf_Interface<"Checked"> {
  let description = "An elementwise op that has no result for some values of its second operand.";
  let methods = [InterfaceMethod<"What `dtf-insert-checks` asserts; nothing if all values of this type will do.",
                                 "std::optional<::dtf::OperandCheck>", "getOperandCheck">];
}

def Dtf_ResourceOpInterface : Dtf_Interface<"Resource"> {
  let description = "An op that names state in a task, and gives a handle to it.";
  let methods = [
    InterfaceMethod<"Its name in its container.", "::llvm::StringRef", "getSharedName">,
    InterfaceMethod<"Empty for the default one.", "::llvm::StringRef", "getContainer">,
  ];
}

def Dtf_OrderedOpInterface : Dtf_Interface<"Ordered"> {
  let description = "An op with effects: it waits for tokens, and yields one when it is done.";
  let methods = [
    InterfaceMethod<"The tokens that it waits for.", "::mlir::MutableOperandRange", "getAfterMutable">,
    InterfaceMethod<"Its own token.", "::mlir::Value", "getDone">,
  ];
}

def Dtf_SizedOpInterface : Dtf_Interface<"Sized"> {
  let description = "An op that takes one scalar operand for each open dimension of its result.";
  let methods = [
    InterfaceMethod<"Those operands.", "::mlir::OperandRange", "getSizes">,
    InterfaceMethod<"The same, to be changed.", "::mlir::MutableOperandRange", "getSizesMutable">,
  ];
  let verify = [{ return ::dtf::verifySizes($_op, $_op->getResult(0), ::llvm::cast<ConcreteOp>($_op).getSizes()); }];
}

def Dtf_WindowOpInterface : Dtf_Interface<"Window"> {
  let description = "A convolution, a pool, or one of their gradients.";
  let methods = [InterfaceMethod<"How its window moves.", "::dtf::Window", "getWindow">];
}

def Dtf_RandomOpInterface : Dtf_Interface<"Random"> {
  let description = "An op that draws its result from a stream of random numbers.";
  let methods = [
    InterfaceMethod<"For a slice of a larger draw, its start and the whole's size.", "::mlir::OperandRange", "getPart">,
    InterfaceMethod<"The same, to be changed.", "::mlir::MutableOperandRange", "getPartMutable">,
    InterfaceMethod<"The axis of that slice.", "uint64_t", "getAxis">,
    InterfaceMethod<"Sets that axis.", "void", "setAxis", (ins "uint64_t":$axis)>,
    InterfaceMethod<"What it draws from in place of a stream; or null.", "::mlir::Value", "getKey">,
    InterfaceMethod<"The first seed.", "uint64_t", "getSeed">,
    InterfaceMethod<"The second seed.", "uint64_t", "getSeed2">,
    InterfaceMethod<"Its stream's name; empty if that is its own.", "::llvm::StringRef", "getStream">,
    InterfaceMethod<"Names its stream.", "void", "setStream", (ins "::llvm::StringRef":$name)>,
  ];
  let verify = [{ return ::dtf::verifyDraw($_op); }];
}

#endif
