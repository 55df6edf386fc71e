#include "../Rewriting.h"

#include "dtf/Transforms/Passes.h"

#include <map>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_PARTITIONPASS
#include "dtf/Transforms/Passes.h.inc"

static LogicalResult checkSeparable(func::FuncOp entry, DeviceAttr caller) {
  for (Operation &op : entry.front()) {
    if (isa<OriginOp>(op))
      continue;
    DeviceAttr device = isa<func::ReturnOp>(op) ? caller : deviceOf(&op);
    auto isForeign = [&](Value input) {
      return (input.getDefiningOp() ? deviceOf(input.getDefiningOp()) : caller) != device;
    };
    if (!device || llvm::any_of(inputsOf(&op), isForeign))
      return emitError(op.getLoc())
             << "'" << op.getName()
             << "' does not keep to one device; run dtf-insert-send-recv first";
  }
  return success();
}

static void partition(func::FuncOp entry, DeviceAttr caller, SymbolTable &symbols) {
  DenseMap<DeviceAttr, SmallVector<Operation *>> opsOn;
  for (Operation &op : entry.front().without_terminator()) {
    if (isa<OriginOp>(op))
      continue;
    opsOn[deviceOf(&op)].push_back(&op);
    op.walk([](Operation *inner) { setDevice(inner, {}); });
  }
  std::map<DeviceName, DeviceAttr> others;
  for (DeviceAttr device : llvm::make_first_range(opsOn))
    if (device != caller)
      others[device.getName()] = device;

  OpBuilder builder(entry.getContext());
  Block::iterator place = std::next(entry->getIterator());
  SmallVector<Attribute> names;
  for (const auto &[name, device] : others) {
    auto function = func::FuncOp::create(
        entry.getLoc(),
        strCat(entry.getName().str(), "_", name.job.value_or(""), name.task.value_or(0), "_",
               StringRef(name.type.value_or("")).lower(), name.index.value_or(0)),
        builder.getFunctionType({}, {}));
    function.setPrivate();
    setDevice(function, device);
    Block *body = function.addEntryBlock();
    for (Operation *op : opsOn[device])
      op->moveBefore(body, body->end());
    builder.setInsertionPointToEnd(body);
    func::ReturnOp::create(builder, entry.getLoc());
    names.push_back(FlatSymbolRefAttr::get(symbols.insert(function, place)));
  }
  setDevice(entry, caller);
  entry->setAttr(kPartitionsAttr, builder.getArrayAttr(names));
}

namespace {

struct PartitionPass : impl::PartitionPassBase<PartitionPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp entry : entriesOf(getOperation())) {
      if (deviceOf(entry))
        continue;
      auto caller = entry->getAttrOfType<DeviceAttr>(kCallerAttr);
      if (failed(checkSeparable(entry, caller)))
        return signalPassFailure();
      partition(entry, caller, symbols);
    }
  }
};

} // namespace
} // namespace dtf
