#include "Outputs.h"

#include "dtf/Support/Text.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace dtf::import::tensorflow {
namespace {

/// Ops, and their outputs, both apart by spaces. An output is `NAME:COUNT*TYPE`, where the name and
/// the count may be left out, or `NAME:[ATTRIBUTE]` for a list of types. A count or a type is a
/// number, an attribute, or `ATTRIBUTE=DEFAULT`.
constexpr std::pair<const char *, const char *> kOutputTable[] = {
#include "OutputTable.inc"
};

/// The outputs that share a name.
struct OutputGroup {
  llvm::StringRef name;
  int64_t count = 1;
  /// Of all, unless there is a list.
  tf::DataType type = tf::DT_INVALID;
  const tf::AttrValue *list = nullptr;
};

OutputGroup parseOutputGroup(const Node &node, llvm::StringRef text) {
  OutputGroup group;
  if (text.contains(':'))
    std::tie(group.name, text) = text.split(':');
  if (text.consume_front("[")) {
    group.list = node.attribute(text.drop_back().str());
    group.count = group.list ? group.list->list().type_size() : 0;
    return group;
  }
  auto evaluate = [&](llvm::StringRef term) -> int64_t {
    auto [attribute, fallback] = term.split('=');
    if (const tf::AttrValue *value = node.attribute(attribute.str()))
      return value->has_type() ? value->type() : value->i();
    return parseInteger(fallback.empty() ? term : fallback).value_or(0);
  };
  if (auto [count, type] = text.split('*'); !type.empty()) {
    group.count = std::clamp<int64_t>(evaluate(count), 0, UINT16_MAX);
    text = type;
  }
  group.type = static_cast<tf::DataType>(static_cast<int32_t>(evaluate(text)));
  return group;
}

/// None for an op that is not known.
llvm::SmallVector<OutputGroup> outputGroupsOf(const Node &node) {
  static const llvm::StringMap<llvm::StringRef> byOp = [] {
    llvm::StringMap<llvm::StringRef> all;
    for (auto [ops, outputs] : kOutputTable)
      for (llvm::StringRef op : llvm::split(ops, ' '))
        all[op] = outputs;
    return all;
  }();
  llvm::SmallVector<OutputGroup> groups;
  if (node.callee) {
    for (const tf::OpDef::ArgDef &output : node.callee->signature().output_arg())
      groups.push_back({output.name(), 1, output.type()});
  } else if (auto found = byOp.find(node.op()); found != byOp.end()) {
    for (llvm::StringRef text : llvm::split(found->second, ' '))
      groups.push_back(parseOutputGroup(node, text));
  }
  return groups;
}

} // namespace

Result<int> findOutput(const Node &node, llvm::StringRef name, int index) {
  llvm::SmallVector<OutputGroup> groups = outputGroupsOf(node);
  if (groups.size() <= 1)
    return index;
  int64_t first = 0;
  for (const OutputGroup &group : groups) {
    if (group.name == name && index < group.count)
      return static_cast<int>(first + index);
    first += group.count;
  }
  return invalidArgument("node '", node.name(), "' has no output '", name.str(), ":", index,
                         "'; its outputs are ",
                         strJoin(llvm::map_to_vector(
                             groups, [](const OutputGroup &each) { return each.name.str(); })));
}

std::optional<tf::DataType> outputTypeOf(const Edge &edge) {
  int64_t index = edge.index;
  for (const OutputGroup &group : outputGroupsOf(*edge.node)) {
    if (index >= 0 && index < group.count) {
      tf::DataType type =
          group.list ? group.list->list().type(static_cast<int>(index)) : group.type;
      return type == tf::DT_INVALID ? std::nullopt : std::optional(type);
    }
    index -= group.count;
  }
  return std::nullopt;
}

} // namespace dtf::import::tensorflow
