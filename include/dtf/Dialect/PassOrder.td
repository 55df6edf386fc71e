#ifndef DTF_DIALECT_PASSORDER_TD
#define DTF_DIALECT_PASSORDER_TD

include "mlir/Pass/PassBase.td"

// `needs` are enumerators of `Stage` in PassOrder.h, in their order there. A pass that has any
// overrides `runInOrder` instead of `runOnOperation`.
class OrderedPass<string name, string operation, list<string> needs>
    : PassBase<name, !if(!empty(needs), "::mlir::OperationPass<" # operation # ">",
                         "::dtf::OrderedPass<" # operation # ", ::dtf::Stage::" #
                         !interleave(needs, ", ::dtf::Stage::") # ">")>;

#endif // DTF_DIALECT_PASSORDER_TD
