// An op lists one answer from each of the six sections here, or a family that has them all. An
// answer named `Own` declares the interface's methods, which the op's .cpp file then defines.

#ifndef DTF_DIALECT_TRAITS_TD
#define DTF_DIALECT_TRAITS_TD

include "dtf/Dialect/Interfaces.td"

class Dtf_Trait<string name, code definitions = ""> : NativeOpTrait<name, [], "", definitions> {
  let cppNamespace = "::dtf";
}

// It may wait for another op, of this step or of any other.
def Dtf_Waiting : Dtf_Trait<"Waiting">;
// It makes, reads or changes an array.
def Dtf_ArrayAccess : Dtf_Trait<"ArrayAccess">;
// It only says which element of its input, or which index, each result element is.
def Dtf_MapsIndices : Dtf_Trait<"MapsIndices">;
// It becomes a loop that takes in the pointwise ops before it.
def Dtf_FusesProducers : Dtf_Trait<"FusesProducers">;
def Dtf_Decomposes : DeclareOpInterfaceMethods<Dtf_DecomposableOpInterface>;

// An interface with the definitions of its methods. Those come with the interface's own C++ trait,
// so an answer adds no base class to the op.
class Dtf_Answer<OpInterface interface, code definitions>
    : TraitList<[DeclareOpInterfaceMethods<interface>,
                 Dtf_Trait<interface.cppInterfaceName # "::Trait", definitions>]>;

// 1. Sizes

def Dtf_OwnSizes : DeclareOpInterfaceMethods<Dtf_SizeRuleOpInterface>;
class Dtf_Sizes<code rule> : Dtf_Answer<Dtf_SizeRuleOpInterface,
    "SizeRule $cppClass::getSizeRule(unsigned result, int64_t axis) { return " # rule # "; }">;
// No open size is traced to another, as when it depends on data or on state.
def Dtf_OpaqueSizes : Dtf_Sizes<"SizeRule::opaque()">;
def Dtf_SizesOfInput : Dtf_Sizes<"SizeRule::of(getOperation()->getOperand(0), axis)">;
def Dtf_SizesOfMovedAxes : Dtf_Sizes<"SizeRule::ofMovedAxis(*this, axis)">;
// It takes an operand for each open size.
def Dtf_GivenSizes : TraitList<[Dtf_SizedOpInterface, Dtf_Sizes<"SizeRule::givenTo(*this, axis)">]>;

// 2. Sharding

def Dtf_OwnSharding : DeclareOpInterfaceMethods<Dtf_ShardingOpInterface>;
class Dtf_Sharding<code rule> : Dtf_Answer<Dtf_ShardingOpInterface,
    "ShardingRule $cppClass::getShardingRule(Dims &dims) { return " # rule # "; }">;
// It is computed whole, from the joined pieces of its operands.
def Dtf_Undivided : Dtf_Sharding<"ShardingRule::collecting(*this)">;
// It is computed whole, and so a batch that reaches it cannot be divided.
def Dtf_MixesRows : Dtf_Sharding<"ShardingRule::mixing(*this)">;
def Dtf_ShardsMovedAxes : Dtf_Sharding<"ShardingRule::collecting(*this).addMovedAxes()">;
def Dtf_ShardsAllButLastAxis : Dtf_Sharding<"ShardingRule::mixing(*this).addAllBut(getType().getRank() - 1)">;

// 3. Work

def Dtf_OwnWork : DeclareOpInterfaceMethods<Dtf_WorkOpInterface>;
class Dtf_Work<code statement> : Dtf_Answer<Dtf_WorkOpInterface,
    "void $cppClass::estimateWork(WorkEstimate &work) { " # statement # "; }">;
def Dtf_HandsOnReferences : Dtf_Work<"work.handOnReferences()">;
class Dtf_WorkPerElement<int additions> : Dtf_Work<"work.computeEach(" # additions # ")">;
// It goes through the elements one by one, without vectors.
def Dtf_SerialWork : Dtf_WorkPerElement<40>;
def Dtf_CopiesOnlyResult : Dtf_Work<"work.copyOnly(getResult())">;

// 4. Aliasing

class Dtf_Aliasing<string kind> : Dtf_Answer<Dtf_AliasingOpInterface,
    "Aliasing $cppClass::getAliasing() { return Aliasing::" # kind # "; }">;
def Dtf_NoAliasing : Dtf_Aliasing<"None">;
def Dtf_ViewOfInput : Dtf_Aliasing<"View">;
def Dtf_MayAlias : Dtf_Aliasing<"Possible">;

// 5. Gradient

def Dtf_OwnGradient : DeclareOpInterfaceMethods<Dtf_GradientOpInterface>;
class Dtf_Backward<code statement> : Dtf_Answer<Dtf_GradientOpInterface,
    "void $cppClass::differentiate(gradients::Backward &backward) { " # statement # "; }">;
// The gradient of `x`, which is operand `index`, given the result `y` and its gradient `dy`.
class Dtf_Gradient<code formula, code locals = ""> : Dtf_Backward<
    "backward.propagate(*this, [&](unsigned index, Expr x, Expr y, Expr dy) { " # locals # "return " # formula # "; })">;
// The result's gradient is that of the first operand, and stays sparse if it is.
def Dtf_PassesGradient : Dtf_Backward<"backward.add(getOperation()->getOperand(0), backward.adjointOf(getResult()))">;
// A small change to its floats changes no float of its results, or it has no floats on one side.
def Dtf_ZeroGradient : Dtf_Backward<"">;
// A gradient that reaches it is an error.
def Dtf_NoGradient : Dtf_Backward<"backward.refuse(*this)">;

// 6. Role on a GPU

def Dtf_OwnGpuRole : DeclareOpInterfaceMethods<Dtf_GpuOpInterface>;
class Dtf_GpuRole<code role, code readByHost = "false"> : Dtf_Answer<Dtf_GpuOpInterface,
    "::dtf::gpu::Role $cppClass::getGpuRole() { using enum ::dtf::gpu::Role; return " # role # "; }\n" #
    "bool $cppClass::isReadByHost(unsigned index) { return " # readByHost # "; }">;
def Dtf_GpuKernel : Dtf_GpuRole<"Kernel">;
def Dtf_GpuKernelForFloats : Dtf_GpuRole<"takesFloats(*this) ? Kernel : None">;
// Its operands after the first are sizes or positions.
def Dtf_GpuKernelWithSizes : Dtf_GpuRole<"Kernel", "index > 0">;
def Dtf_GpuCarrier : Dtf_GpuRole<"Carrier">;
def Dtf_OnGpuHost : Dtf_GpuRole<"Host">;
def Dtf_CpuOnly : Dtf_GpuRole<"None">;

// Families

class Dtf_Pointwise<code cost> : Dtf_Answer<Dtf_PointwiseOpInterface,
    "int64_t $cppClass::getCostPerElement() { return " # cost # "; }">;
class Dtf_PointwiseKernel<code cost>
    : TraitList<[Dtf_Pointwise<cost>, Dtf_Work<"work.computePointwise()">, Dtf_NoAliasing, Dtf_GpuKernel]>;

// Each result element depends on the operands' elements at that position, after broadcasting. This
// leaves the gradient to be said.
class Dtf_Elementwise<code cost> : TraitList<[
    Dtf_Trait<"Elementwise">, Dtf_PointwiseKernel<cost>,
    Dtf_Sizes<"SizeRule::broadcast(getOperation()->getOperands(), getType().getRank() - axis)">,
    Dtf_Sharding<"ShardingRule::mixing(*this).addBroadcastAxes(getOperation()->getOperands())">]>;

// It gives its first operand's memory another type. This leaves sizes, sharding and the gradient.
def Dtf_View : TraitList<[Dtf_ViewOfInput, Dtf_HandsOnReferences, Dtf_GpuRole<"View">]>;

// An op whose results come from state, or from somewhere else that passes do not look into.
class Dtf_Opaque<Trait work, Trait aliasing, Trait gpuRole>
    : TraitList<[Dtf_OpaqueSizes, Dtf_Undivided, Dtf_NoGradient, work, aliasing, gpuRole]>;
// It moves tensors to or from what only a CPU's partition has, such as a queue or a file.
def Dtf_HostEffect : Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_CpuOnly>;
// It looks at no elements.
class Dtf_Bookkeeping<Trait gpuRole> : Dtf_Opaque<Dtf_HandsOnReferences, Dtf_MayAlias, gpuRole>;

#endif
