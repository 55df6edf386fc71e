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

class Survey {
public:
  explicit Survey(ImportState &state) : state(state) {}

  void visit(ArrayRef<const Node *> nodes, StringRef function) {
    for (const Node *node : nodes) {
      if (state.hasFunction(node->op()) || isStructure(*node) || findConverter(node->op()))
        visitFunctionsOf(*node);
      else if (!function.empty() || !isPlaceholder(*node))
        add(*node, function);
    }
  }

  UnsupportedOps found;
  /// One of them is a stage of an input pipeline.
  bool hasStage = false;

private:
  void add(const Node &node, StringRef function) {
    found.add(node.op(), node.name(), function);
    hasStage |= StringRef(node.op()).contains("Dataset");
  }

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
    if (end->op() != "IteratorGetNext" && end->op() != "IteratorGetNextSync")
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
    emitError(location) << "to do without the tf.data pipeline, feed what it gives, with "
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
  if (survey.hasStage)
    suggestFeeds(nowhere, nodes);
  throw InvalidOp();
}

} // namespace dtf::import::tensorflow
