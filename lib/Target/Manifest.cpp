#include "Manifest.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Formats/TensorEncoding.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace dtf {

static void emitPorts(func::FuncOp entry, proto::Entry &program) {
  auto describePort = [](proto::Port &port, const std::string &name, Type type) {
    port.set_name(name);
    encodeType(toTensorType(type), *port.mutable_type());
  };
  for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes())) {
    proto::Port &feed = *program.add_feeds();
    describePort(feed, feedName(entry, index), type);
    if (auto names = entry.getArgAttrOfType<ArrayAttr>(index, kSizesAttr))
      for (StringRef name : names.getAsValueRange<StringAttr>())
        feed.add_size_names(name.str());
  }
  for (auto [index, type] : llvm::enumerate(entry.getResultTypes())) {
    if (isa<TokenType>(type))
      program.add_targets(resultName(entry, index));
    else
      describePort(*program.add_fetches(), resultName(entry, index), type);
  }
}

static void describeState(NodeOp node, proto::State &state) {
  Type type = node.getDeclaresAttr().getValue();
  state.set_key(node.getSharedAsAttr().str());
  state.set_task(deviceOf(node).getName().taskId().key());
  state.set_saved_as(node.getSavedAs().value_or(state.key()).str());
  state.set_saved_part(node.getSavedPart().value_or("").str());
  encodeType(toTensorType(heldBy(type).front()), *state.mutable_type());
  if (auto table = dyn_cast<TableType>(type)) {
    state.set_table_declaration(llvm::to_string(type));
    state.set_table_key(static_cast<uint32_t>(toElementType(table.getKey())));
  }
}

static void emitState(func::FuncOp entry, proto::Entry &program) {
  llvm::MapVector<StringAttr, proto::State *> states;
  for (NodeOp node : originOf(entry).getOps<NodeOp>()) {
    if (!isSavedState(node))
      continue;
    proto::State *&state = states[node.getSharedAsAttr()];
    if (!state)
      describeState(node, *(state = program.add_state()));
    state->set_is_used(state->is_used() || !node.getUnused());
  }
}

void emitManifest(func::FuncOp entry, proto::Entry &program) {
  program.set_name(entry.getName().str());
  program.set_caller(deviceOf(entry).getName().taskId().key());
  emitPorts(entry, program);
  emitState(entry, program);
  for (NodeOp node : originOf(entry).getOps<NodeOp>()) {
    if (node.getUnused() || !deviceOf(node))
      continue;
    proto::PlacedNode &placed = *program.add_placement();
    placed.set_name(node.getNodeName().str());
    placed.set_op(node.getKind().str());
    placed.set_device(deviceOf(node).getText().str());
  }
  if (auto key = entry->getAttrOfType<StringAttr>(kGlobalStepAttr))
    program.set_global_step(key.str());
  if (auto prefix = entry->getAttrOfType<StringAttr>(kCheckpointAttr))
    program.set_checkpoint(prefix.str());
  program.set_keeps_rows_apart(entry->hasAttr(kRowsApartAttr));
  for (func::FuncOp partition : partitionsOf(entry)) {
    partition.walk([&](Operation *op) {
      if (auto meet = dyn_cast<MeetOp>(op))
        program.set_quorum(meet.getQuorum());
      else if (isa<CarriedOp, CarryOp>(op))
        program.set_carries_state(true);
    });
  }
}

} // namespace dtf
