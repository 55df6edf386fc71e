#include "NodeOrder.h"

using llvm::ArrayRef, llvm::SmallVector, llvm::StringRef;

namespace dtf::import::onnx {

/// A graph's own names hide those outside. A branch often names its outputs as its `If` does.
static SmallVector<StringRef> outerNamesOf(const ox::Graph &graph) {
  SmallVector<StringRef> names;
  llvm::StringSet<> own;
  for (const ox::Node &node : graph.node()) {
    names.append(namesUsedBy(node));
    own.insert_range(node.output());
  }
  for (const ox::ValueInfo &output : graph.output())
    names.push_back(output.name());
  for (const ox::ValueInfo &input : graph.input())
    own.insert(input.name());
  for (const ox::Tensor &tensor : graph.initializer())
    own.insert(tensor.name());
  llvm::erase_if(names, [&](StringRef name) { return own.contains(name); });
  return names;
}

SmallVector<StringRef> namesUsedBy(const ox::Node &node) {
  auto names = llvm::to_vector_of<StringRef>(node.input());
  for (const ox::Attribute &attribute : node.attribute())
    names.append(outerNamesOf(attribute.g()));
  return names;
}

SmallVector<StringRef> namesAlwaysUsedBy(const ox::Node &node) {
  if (qualifiedOpOf(node) != "If" || node.attribute_size() != 2)
    return namesUsedBy(node);
  SmallVector<StringRef> names = outerNamesOf(node.attribute(0).g());
  llvm::StringSet<> other(llvm::from_range, outerNamesOf(node.attribute(1).g()));
  llvm::erase_if(names, [&](StringRef name) { return !other.contains(name); });
  llvm::append_range(names, node.input());
  return names;
}

Result<std::vector<const ox::Node *>> nodesNeededFor(const Nodes &nodes, ArrayRef<StringRef> wanted,
                                                     const llvm::StringSet<> &given) {
  llvm::StringMap<int> producers;
  for (int number = 0; number < nodes.size(); ++number)
    for (const std::string &name : nodes[number].output())
      if (!name.empty() && !given.contains(name) && !producers.try_emplace(name, number).second)
        return invalidArgument("both '", nameOf(nodes[producers[name]]), "' and '",
                               nameOf(nodes[number]), "' have the output '", name, "'");

  enum class State : uint8_t { Unneeded, Needed, OnPath, Listed };
  std::vector<State> states(nodes.size());
  std::vector<SmallVector<int>> sources(nodes.size());
  auto producersOf = [&](ArrayRef<StringRef> names) {
    SmallVector<int> found;
    for (StringRef name : names)
      if (auto producer = producers.find(name); producer != producers.end())
        found.push_back(producer->second);
    return found;
  };
  for (SmallVector<int> pending = producersOf(wanted); !pending.empty();)
    if (int next = pending.pop_back_val();
        std::exchange(states[next], State::Needed) != State::Needed)
      pending.append(sources[next] = producersOf(namesUsedBy(nodes[next])));

  // The standard wants them sorted, but some tools do not keep them so.
  std::vector<const ox::Node *> order;
  for (int first = 0; first < nodes.size(); ++first) {
    for (SmallVector<int> path(states[first] == State::Needed ? 1 : 0, first); !path.empty();) {
      int own = path.back();
      states[own] = State::OnPath;
      if (sources[own].empty()) {
        states[path.pop_back_val()] = State::Listed;
        order.push_back(&nodes[own]);
      } else if (int source = sources[own].pop_back_val(); states[source] == State::OnPath) {
        return invalidArgument("node '", nameOf(nodes[source]), "' depends on its own output");
      } else if (states[source] == State::Needed) {
        path.push_back(source);
      }
    }
  }
  return order;
}

} // namespace dtf::import::onnx
