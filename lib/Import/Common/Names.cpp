#include "Names.h"

using namespace mlir;

namespace dtf::import {

void focusOnNode(ExprBuilder &builder, StringRef name) {
  builder.group = builder.getStringAttr(name);
  builder.location = NameLoc::get(builder.group);
}

NodeOp NodeTable::record(StringRef name, StringRef op, const DeviceName &device,
                         ArrayRef<std::string> colocated) {
  NodeOp &node = recorded[name];
  if (node)
    return node;
  OpBuilder atEnd = OpBuilder::atBlockEnd(origin.getBody());
  NodeOp::Properties properties;
  properties.node_name = atEnd.getStringAttr(name);
  properties.kind = atEnd.getStringAttr(op);
  if (!colocated.empty())
    properties.colocated = atEnd.getStrArrayAttr(llvm::to_vector_of<StringRef>(colocated));
  node = NodeOp::create(atEnd, NameLoc::get(properties.node_name), TypeRange(), ValueRange(),
                        properties);
  if (!device.isEmpty())
    setDevice(node, DeviceAttr::get(atEnd.getContext(), device));
  return node;
}

void declareEntry(func::FuncOp entry, ArrayRef<std::string> feeds, ArrayRef<std::string> results) {
  Builder builder(entry);
  Block &block = entry.front();
  entry.setType(builder.getFunctionType(block.getArgumentTypes(), block.back().getOperandTypes()));
  auto named = [&](const std::string &name) {
    return builder.getDictionaryAttr(builder.getNamedAttr(kNameAttr, builder.getStringAttr(name)));
  };
  entry.setAllArgAttrs(llvm::map_to_vector(feeds, named));
  entry.setAllResultAttrs(llvm::map_to_vector(results, named));
}

} // namespace dtf::import
