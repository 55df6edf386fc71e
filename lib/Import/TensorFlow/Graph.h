#ifndef DTF_IMPORT_TENSORFLOW_GRAPH_H
#define DTF_IMPORT_TENSORFLOW_GRAPH_H

#include "Protos.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <deque>

namespace dtf::import::tensorflow {

struct Node;

/// One output of a node.
struct Edge {
  /// The index of a control edge.
  static constexpr int kControl = -1;

  const Node *node = nullptr;
  int index = 0;

  auto operator<=>(const Edge &) const = default;
};

struct Node {
  const std::string &name() const { return def->name(); }
  const std::string &op() const { return def->op(); }
  /// Null if the node lacks it.
  const tf::AttrValue *attribute(const std::string &key) const;
  /// The nodes that it asks to share a device with.
  std::vector<std::string> colocated() const;

  const tf::NodeDef *def;
  /// The position in its graph.
  size_t number;
  std::vector<Edge> inputs;
  std::vector<const Node *> controls;
  /// Why an input could not be resolved. It matters only if the node is needed.
  Status defect;
  /// The function of the graph's library that its op names, if any.
  const tf::FunctionDef *callee = nullptr;
};

/// Whether the node is that op, or its twin for references.
inline bool isOp(const Node &node, llvm::StringRef op) {
  llvm::StringRef name = node.op();
  name.consume_front("Ref");
  return name == op;
}

inline bool isPlaceholder(const Node &node) {
  return node.op() == "Placeholder" || node.op() == "PlaceholderV2";
}

using Library = llvm::StringMap<const tf::FunctionDef *>;
Library libraryOf(const tf::GraphDef &graph);

/// A graph or a function's body, with its edges resolved. It refers to the protos that it came
/// from.
class Graph {
public:
  static Result<std::unique_ptr<Graph>> of(const tf::GraphDef &graph);
  /// The function's arguments are the first nodes.
  static Result<std::unique_ptr<Graph>> of(const tf::FunctionDef &function,
                                           const Library &library = {});

  const std::deque<Node> &nodes() const { return nodeList; }
  const Node *find(llvm::StringRef name) const { return byName.lookup(name); }
  /// Resolves `node`, `node:1`, `^node`, or in a function `node:output:1`.
  Result<Edge> resolve(llvm::StringRef name, bool suggest = false) const;

  /// For a function.
  size_t numArguments() const { return argumentDefs.size(); }
  /// The nodes that a call needs, but for the arguments.
  std::vector<const Node *> nodesOfCall() const;
  std::vector<Edge> results;
  std::vector<Edge> controlResults;

private:
  Status add(const tf::NodeDef &def, const Library &library);
  void connect();

  std::deque<tf::NodeDef> argumentDefs;
  std::deque<Node> nodeList;
  llvm::StringMap<const Node *> byName;
};

/// The nodes that `roots` depend on, in the graph's order. The search stops where `isCut` says.
std::vector<const Node *> nodesNeededBy(llvm::ArrayRef<Edge> roots,
                                        llvm::function_ref<bool(const Edge &)> isCut);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_GRAPH_H
