#include "Unsupported.h"

#include "../Common/Reports.h"
#include "Limits.h"

#include "llvm/Support/SaveAndRestore.h"

#include <set>

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

bool isStructure(const Node &node) {
  return llvm::any_of(std::array{"Enter", "Exit", "Merge", "NextIteration", "Switch"},
                      [&](StringRef op) { return isOp(node, op); });
}

/// What the op belongs to, if it is the end of an input pipeline.
StringRef pipelineOf(StringRef op) {
  if (op.contains("IteratorGetNext") || op == "DatasetToSingleElement")
    return "tf.data pipelines";
  return "";
}

class Survey {
public:
  explicit Survey(ImportState &state) : state(state) {}

  void visit(ArrayRef<const Node *> nodes, StringRef function) {
    for (const Node *node : nodes) {
      if (state.hasFunction(node->op()) || isStructure(*node) || findConverter(node->op()))
        visitFunctionsOf(*node);
      else if (!function.empty() || !isPlaceholder(*node))
        found.add(node->op(), node->name(), function);
    }
  }

  UnsupportedOps found;

private:
  void visitFunctionsOf(const Node &node) {
    for (const std::string &name : state.functionsCalledBy(node))
      visitFunction(name);
  }

  void visitFunction(const std::string &name) {
    // Calls that nest too deeply are reported at the call.
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (depth > kMaxCallDepth)
      return;
    if (auto [kept, isNew] = visited.insert(name); isNew)
      visit(state.function(name).nodesOfCall(), *kept);
  }

  ImportState &state;
  std::set<std::string> visited;
  int depth = 0;
};

void suggestFeeds(Location location, ArrayRef<const Node *> nodes) {
  for (const Node *end : nodes) {
    StringRef pipeline = pipelineOf(end->op());
    if (pipeline.empty())
      continue;
    std::set<int> used;
    for (const Node *node : nodes)
      for (const Edge &edge : node->inputs)
        if (edge.node == end)
          used.insert(edge.index);
    if (used.empty())
      used.insert(0);
    auto flags = llvm::map_to_vector(
        used, [&](int index) { return strCat("--feed=", end->name(), ":", index, "=FILE.npy"); });
    emitError(location) << pipeline << " are not supported; feed what they give instead, with "
                        << strJoin(flags, " ");
  }
}

} // namespace

bool isSupported(const Node &node) {
  return isStructure(node) || findConverter(node.op()) || isPlaceholder(node);
}

void checkSupported(ImportState &state, ArrayRef<const Node *> nodes) {
  Survey survey(state);
  survey.visit(nodes, "");
  if (survey.found.empty())
    return;
  Location nowhere = state.builder.getUnknownLoc();
  survey.found.emit(nowhere);
  suggestFeeds(nowhere, nodes);
  throw InvalidOp();
}

} // namespace dtf::import::tensorflow
