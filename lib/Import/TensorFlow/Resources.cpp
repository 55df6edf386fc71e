#include "Resources.h"

#include "dtf/Dialect/Annotations.h"

namespace dtf::import::tensorflow {

static std::string textOf(const Node &node, const std::string &key) {
  const tf::AttrValue *value = node.attribute(key);
  return value ? value->s() : "";
}

bool isAnonymous(const Node &node) {
  // TensorFlow 2 gives this name to every variable that is not meant to be shared.
  constexpr llvm::StringLiteral anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  std::string name = textOf(node, "shared_name");
  return name.empty() || name == anonymous;
}

std::string sharedNameOf(const Node &node) {
  if (node.attribute(kScopedNameAttr))
    return textOf(node, kScopedNameAttr);
  std::string name = isAnonymous(node) ? node.name() : textOf(node, "shared_name");
  // In a key, what comes before the first colon is the container.
  bool looksContained = textOf(node, "container").empty() && name.find(':') != std::string::npos;
  return looksContained ? ":" + name : name;
}

std::optional<std::string> sharedKeyOf(const Node &node) {
  if (isIterator(node))
    return resourceKey(textOf(node, "container"), sharedNameOf(node));
  llvm::StringRef op = node.op();
  op.consume_back("V2");
  if (!llvm::is_contained({"TFRecordReader", "TextLineReader", "FixedLengthRecordReader",
                           "WholeFileReader", "IdentityReader"},
                          op) &&
      !llvm::is_contained({"Variable", "VarHandleOp", "FIFOQueue", "PaddingFIFOQueue",
                           "RandomShuffleQueue", "HashTable", "MutableHashTable",
                           "MutableHashTableOfTensors", "ConditionalAccumulator",
                           "ResourceConditionalAccumulator", "SparseConditionalAccumulator"},
                          op))
    return std::nullopt;
  return resourceKey(textOf(node, "container"), sharedNameOf(node));
}

const Node *resourceBehind(const Edge &edge) {
  constexpr int maxHops = 64;
  const Node *node = edge.node;
  for (int hop = 0; hop < maxHops; ++hop) {
    if (sharedKeyOf(*node))
      return node;
    if ((!isOp(*node, "Switch") && !isOp(*node, "Enter")) || node->inputs.empty())
      break;
    node = node->inputs.front().node;
  }
  return nullptr;
}

bool isPrivate(const Node &node) {
  const tf::AttrValue *byName = node.attribute("use_node_name_sharing");
  return textOf(node, "shared_name").empty() && !(byName && byName->b());
}

} // namespace dtf::import::tensorflow
