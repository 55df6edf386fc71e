#include "CanonicalGraph.h"

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <climits>
#include <span>

namespace dtf {

using Node = master::Graph::Node;

static constexpr size_t kRandomDigits = 32;
static constexpr std::string_view kBeforeDigits = "_temp_", kAfterDigits = "/part";

std::string_view nodeNameOf(std::string_view input) {
  input.remove_prefix(input.starts_with('^') ? 1 : 0);
  return input.substr(0, input.find(':'));
}

static void appendInOrder(const google::protobuf::MessageLite &message, std::string &bytes) {
  bytes.reserve(bytes.size() + message.ByteSizeLong());
  google::protobuf::io::StringOutputStream end(&bytes);
  google::protobuf::io::CodedOutputStream stream(&end);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
}

static Status tooLarge() {
  return Status(StatusCode::ResourceExhausted, "a graph cannot be larger than 2 GiB");
}

/// A sharded saver of TensorFlow 1 has a constant that names a temporary folder at random. Returns
/// its digits, or nothing for any other node.
static std::span<char> randomDigitsOf(Node &node) {
  auto value = node.mutable_attributes()->find("value");
  if (value == node.mutable_attributes()->end() || !value->second.tensor().ends_with(kAfterDigits))
    return {};
  std::span<char> bytes(*value->second.mutable_tensor());
  size_t length = kBeforeDigits.size() + kRandomDigits + kAfterDigits.size();
  if (bytes.size() < length ||
      !std::ranges::equal(bytes.last(length).first(kBeforeDigits.size()), kBeforeDigits))
    return {};
  return bytes.last(length).subspan(kBeforeDigits.size(), kRandomDigits);
}

static std::vector<Node *> nodesUnusedBy(const master::CallableOptions &step,
                                         master::Graph &graph) {
  absl::flat_hash_map<std::string, Node *> unused;
  for (Node &node : *graph.mutable_nodes())
    unused[node.name()] = &node;
  std::vector<std::string_view> pending;
  for (const auto *names : {&step.feeds(), &step.fetches(), &step.targets()})
    pending.insert(pending.end(), names->begin(), names->end());
  while (!pending.empty()) {
    std::string_view name = pending.back();
    pending.pop_back();
    if (auto used = unused.extract(std::string(nodeNameOf(name))))
      pending.insert(pending.end(), used.mapped()->inputs().begin(), used.mapped()->inputs().end());
  }
  std::vector<Node *> nodes;
  nodes.reserve(unused.size());
  for (const auto &[name, node] : unused)
    nodes.push_back(node);
  return nodes;
}

Status CanonicalGraph::add(const std::string &serialized) {
  Status damaged = invalidArgument("the session's graph is not a GraphDef; it may be cut short");
  master::Graph more;
  if (!more.ParseFromString(serialized))
    return damaged;
  std::set<std::string> moreFunctions;
  for (const std::string &given : more.library().functions()) {
    master::Graph::Function function;
    if (!function.ParseFromString(given))
      return damaged;
    std::string bytes;
    appendInOrder(function, bytes);
    moreFunctions.insert(std::move(bytes));
  }
  // The compiler has no use for a library's gradients, which are nodes of the graph by now.
  more.clear_library();
  more.clear_stack_traces();
  size_t moreBytes = more.ByteSizeLong();
  if (nodeBytes + moreBytes > INT_MAX)
    return tooLarge();

  nodeBytes += moreBytes;
  functions.merge(moreFunctions);
  for (Node &node : *more.mutable_nodes())
    *graph.add_nodes() = std::move(node);
  more.clear_nodes();
  graph.MergeFrom(more);
  return {};
}

void CanonicalGraph::setAttribute(const std::string &node, const std::string &name,
                                  const master::Graph::Attribute &value) {
  for (Node &each : *graph.mutable_nodes())
    if (each.name() == node)
      (*each.mutable_attributes())[name] = value;
}

Result<std::string> CanonicalGraph::serializeFor(const master::CallableOptions &step) {
  std::vector<std::pair<std::span<char>, std::string>> blanked;
  absl::Cleanup restore = [&] {
    for (const auto &[digits, original] : blanked)
      std::ranges::copy(original, digits.begin());
  };
  for (Node *node : nodesUnusedBy(step, graph)) {
    if (std::span<char> digits = randomDigitsOf(*node); !digits.empty()) {
      blanked.emplace_back(digits, std::string(digits.begin(), digits.end()));
      std::ranges::fill(digits, '0');
    }
  }

  // Serialised graphs merge by concatenation.
  master::Graph library;
  for (const std::string &function : functions)
    library.mutable_library()->add_functions(function);
  if (nodeBytes + library.ByteSizeLong() > INT_MAX)
    return tooLarge();
  std::string bytes;
  appendInOrder(graph, bytes);
  appendInOrder(library, bytes);
  return bytes;
}

} // namespace dtf
