#include "dtf/Dialect/Annotations.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace dtf {

DeviceAttr deviceOf(Operation *op) {
  return dyn_cast_if_present<DeviceAttr>(op->getDiscardableAttr(kDeviceAttr));
}

DeviceAttr enclosingDeviceOf(Operation *op) {
  for (; op; op = op->getParentOp())
    if (DeviceAttr device = deviceOf(op))
      return device;
  return {};
}

void setDevice(Operation *op, DeviceAttr device) {
  if (device)
    op->setDiscardableAttr(kDeviceAttr, device);
  else
    op->removeDiscardableAttr(kDeviceAttr);
}

StringAttr groupOf(Operation *op) {
  return dyn_cast_if_present<StringAttr>(op->getDiscardableAttr(kGroupAttr));
}

bool isEverywhere(Operation *op) { return isa<ConstantOp, WeightsOp, UndefinedOp, JoinOp>(op); }

bool isControlFlow(Operation *op) { return isa<IfOp, WhileOp, ScopeOp, OnceOp>(op); }

void forEachScheduledOp(Block &block, function_ref<void(Operation *)> visit) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.hasTrait<OpTrait::IsTerminator>() || isa<OriginOp>(op))
      continue;
    bool descends = isControlFlow(&op);
    visit(&op);
    if (descends)
      for (Region &region : op.getRegions())
        forEachScheduledOp(region.front(), visit);
  }
}

SmallVector<Value> inputsOf(Operation *op) {
  SmallVector<Value> inputs(op->getOperands());
  if (op->getNumRegions() > 0 && !isa<OriginOp>(op)) {
    SetVector<Value> captured;
    getUsedValuesDefinedAbove(op->getRegions(), captured);
    llvm::append_range(inputs, captured);
  }
  return inputs;
}

Operation *rebuild(Operation *op, ValueRange operands, TypeRange results) {
  OperationState state(op->getLoc(), op->getName(), operands, results, op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  return OpBuilder(op).create(state);
}

std::string resourceKey(StringRef container, StringRef sharedName) {
  return (container + (container.empty() ? "" : ":") + sharedName).str();
}

StringRef nameIn(Location location) {
  auto named = location->findInstanceOf<NameLoc>();
  return named ? named.getName().strref() : "";
}

std::string describe(Location location) {
  std::string position;
  if (auto file = location->findInstanceOf<FileLineColLoc>())
    position = strCat(file.getFilename().str(), ":", file.getLine(), ":", file.getColumn());
  StringRef name = nameIn(location);
  if (name.empty())
    return position.empty() ? "an unnamed op" : position;
  return strCat("'", name.str(), "'", position.empty() ? "" : " (" + position + ")");
}

std::string streamOf(RandomOpInterface draw) {
  return draw.getStream().empty() ? describe(draw.getLoc()) : draw.getStream().str();
}

void nameSharedStreams(Operation *root) {
  llvm::StringMap<SmallVector<RandomOpInterface>> streams;
  root->walk([&](RandomOpInterface draw) {
    if (isSeeded(draw) && !draw.getKey())
      streams[streamOf(draw)].push_back(draw);
  });
  for (const auto &[name, draws] : streams)
    if (draws.size() > 1)
      for (RandomOpInterface draw : draws)
        draw.setStream(name);
}

std::string feedName(func::FuncOp entry, unsigned index) {
  if (auto name = entry.getArgAttrOfType<StringAttr>(index, kNameAttr))
    return name.str();
  StringRef name = nameIn(entry.getArgument(index).getLoc());
  return name.empty() ? strCat("arg", index) : name.str();
}

StringRef sizeNameOf(Value argument, int64_t axis) {
  auto own = dyn_cast<BlockArgument>(argument);
  auto entry = own ? dyn_cast_if_present<func::FuncOp>(own.getOwner()->getParentOp()) : nullptr;
  auto names =
      entry && own.getOwner()->isEntryBlock() && own.getArgNumber() < entry.getNumArguments()
          ? entry.getArgAttrOfType<ArrayAttr>(own.getArgNumber(), kSizesAttr)
          : nullptr;
  auto name = names && axis < std::ssize(names) ? dyn_cast<StringAttr>(names[axis]) : nullptr;
  return name ? name.strref() : "";
}

std::string resultName(func::FuncOp entry, unsigned index) {
  if (auto name = entry.getResultAttrOfType<StringAttr>(index, kNameAttr))
    return name.str();
  return strCat("result", index);
}

SmallVector<func::FuncOp> entriesOf(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return function.isPublic() && !function.isExternal();
  });
}

SmallVector<func::FuncOp> partitionsOf(func::FuncOp entry) {
  SmallVector<func::FuncOp> partitions{entry};
  if (auto others = entry->getAttrOfType<ArrayAttr>(kPartitionsAttr))
    for (auto name : others.getAsRange<FlatSymbolRefAttr>())
      partitions.push_back(SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(entry, name));
  return partitions;
}

OriginOp originOf(func::FuncOp entry) {
  if (auto origins = entry.getOps<OriginOp>(); !origins.empty())
    return *origins.begin();
  OpBuilder builder = OpBuilder::atBlockBegin(&entry.front());
  auto origin = OriginOp::create(builder, builder.getUnknownLoc());
  origin.getRegion().emplaceBlock();
  return origin;
}

} // namespace dtf
