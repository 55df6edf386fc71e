#include "Limits.h"

#include "GraphImporter.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

class NodeCounter {
public:
  explicit NodeCounter(ImportState &state) : state(state) {}

  /// Beyond the limit, it gives just more than that.
  int64_t count(ArrayRef<const Node *> nodes) {
    int64_t total = 0;
    for (const Node *node : nodes) {
      ++total;
      for (const std::string &name : state.functionsCalledBy(*node))
        total += countFunction(name);
      if (total > kMaxNodes)
        return kMaxNodes + 1;
    }
    return total;
  }

private:
  int64_t countFunction(const std::string &name) {
    // Recursion, and calls that nest too deeply, are reported at the call.
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (depth > kMaxCallDepth)
      return 0;
    if (auto [known, isNew] = counts.try_emplace(name, 0); !isNew)
      return known->second;
    int64_t total = count(state.function(name).nodesOfCall());
    return counts[name] = total;
  }

  ImportState &state;
  llvm::StringMap<int64_t> counts;
  int depth = 0;
};

} // namespace

void checkSize(ImportState &state, ArrayRef<const Node *> nodes) {
  if (NodeCounter(state).count(nodes) > kMaxNodes)
    state.builder.fail("with its calls inlined, the graph exceeds the limit of ", kMaxNodes,
                       " nodes; use a loop");
}

} // namespace dtf::import::tensorflow
