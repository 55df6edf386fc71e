#include "../Rewriting.h"

#include "dtf/Transforms/Passes.h"

#include <map>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_PARTITIONPASS
#include "dtf/Transforms/Passes.h.inc"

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
  void runInOrder() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp entry : entriesOf(getOperation()))
      if (!deviceOf(entry))
        partition(entry, entry->getAttrOfType<DeviceAttr>(kCallerAttr), symbols);
  }
};

} // namespace
} // namespace dtf
