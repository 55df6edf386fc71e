#include "Limits.h"

#include "dtf/Dialect/Annotations.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf {

static constexpr int kMaxNesting = 200;
static constexpr int64_t kMaxOps = 10'000'000;

Status checkNesting(StringRef text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (text.substr(i).starts_with("//")) {
      i = std::min(text.find('\n', i), text.size());
    } else if (c == '"') {
      for (++i; i < text.size() && text[i] != '"' && text[i] != '\n';
           i += text[i] == '\\' ? 2 : 1) {
      }
    } else if (StringRef("([{<").contains(c) && ++depth > kMaxNesting) {
      return invalidArgument(text.take_front(i).count('\n') + 1,
                             ": error: brackets nest deeper than the limit of ", kMaxNesting);
    } else if (StringRef(")]}>").contains(c) && depth > 0 &&
               !text.take_front(i + 1).ends_with("->")) {
      --depth;
    }
  }
  return {};
}

namespace {

class OpCounter {
public:
  explicit OpCounter(ModuleOp module) : symbols(module) {}

  /// Beyond the limits, it gives just more than `kMaxOps`. Recursion is the placer's to report.
  int64_t count(func::FuncOp function) {
    if (auto [known, isNew] = counts.try_emplace(function, 0); !isNew)
      return known->second;
    llvm::SaveAndRestore deeper(depth, depth + 1);
    int64_t total = depth > kMaxNesting ? kMaxOps + 1 : 0;
    function.walk([&](Operation *op) {
      auto call = dyn_cast<func::CallOp>(op);
      auto callee = call && total <= kMaxOps ? symbols.lookup<func::FuncOp>(call.getCallee())
                                             : func::FuncOp();
      total = std::min(total + (callee ? count(callee) : 1), kMaxOps + 1);
    });
    return counts[function] = total;
  }

private:
  SymbolTable symbols;
  DenseMap<Operation *, int64_t> counts;
  int depth = 0;
};

/// Finds how deeply branches and loops nest, with calls inlined.
class DepthFinder {
public:
  explicit DepthFinder(ModuleOp module) : symbols(module) {}

  int depthOf(Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op)) {
      Operation *callee = symbols.lookup(call.getCallee());
      if (auto [known, isNew] = depths.try_emplace(callee, 0); !isNew || !callee)
        return known->second;
      int depth = depthOf(callee);
      return depths[callee] = depth;
    }
    int inner = 0;
    for (Region &region : op->getRegions())
      for (Operation &each : region.getOps())
        inner = std::max(inner, depthOf(&each));
    return inner + (isa<IfOp, WhileOp>(op) ? 1 : 0);
  }

private:
  SymbolTable symbols;
  DenseMap<Operation *, int> depths;
};

} // namespace

LogicalResult checkSize(ModuleOp module) {
  OpCounter counter(module);
  for (func::FuncOp entry : entriesOf(module))
    if (counter.count(entry) > kMaxOps)
      return emitError(entry.getLoc())
             << "with its calls inlined, '" << entry.getName() << "' exceeds the limits of "
             << kMaxOps << " ops and " << kMaxNesting << " nested calls; use a dtf.while";
  DepthFinder finder(module);
  for (func::FuncOp entry : entriesOf(module))
    if (int depth = finder.depthOf(entry); depth > kMaxNesting)
      return emitError(entry.getLoc()) << "in '" << entry.getName() << "', branches and loops nest "
                                       << depth << " deep, and the limit is " << kMaxNesting;
  return success();
}

} // namespace dtf
