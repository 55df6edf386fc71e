#include "dtf/Dialect/Datasets.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {

ArrayRef<RankedTensorType> componentsOf(Type type) {
  if (auto dataset = dyn_cast<DatasetType>(type))
    return dataset.getComponents();
  auto iterator = dyn_cast<IteratorType>(type);
  return iterator ? iterator.getComponents() : ArrayRef<RankedTensorType>();
}

bool isDatasetOfScalars(Type type, ElementType element) {
  return isa<DatasetType>(type) && componentsOf(type).size() == 1 &&
         componentsOf(type).front().getRank() == 0 &&
         toElementType(componentsOf(type).front().getElementType()) == element;
}

bool isPipelineOp(Operation *op) {
  return op->getNumResults() == 1 && isa<DatasetType, IteratorType>(op->getResult(0).getType()) &&
         !isControlFlow(op) && isa_and_present<DtfDialect>(op->getDialect());
}

void forEachExecutedOp(Block &block, function_ref<void(Operation *)> visit) {
  forEachScheduledOp(block, [&](Operation *op) {
    bool descends = hasFunctions(op);
    visit(op);
    if (descends)
      for (Region &region : op->getRegions())
        forEachExecutedOp(region.front(), visit);
  });
}

SmallVector<Value> operandsAndCapturedResourcesOf(Operation *op) {
  SmallVector<Value> found(op->getOperands());
  SetVector<Operation *> stages;
  auto follow = [&](Value handle) {
    if (Operation *source = handle.getDefiningOp(); source && isPipelineOp(source))
      stages.insert(source);
  };
  llvm::for_each(found, follow);
  if (hasFunctions(op))
    stages.insert(op);
  for (size_t next = 0; next < stages.size(); ++next) {
    for (Value input : inputsOf(stages[next])) {
      follow(input);
      if (input.getDefiningOp<ResourceOpInterface>() && !llvm::is_contained(found, input))
        found.push_back(input);
    }
  }
  return found;
}

} // namespace dtf
