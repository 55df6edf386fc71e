// Bounds far above any real graph, so that a small file cannot ask for endless work.

#ifndef DTF_IMPORT_TENSORFLOW_LIMITS_H
#define DTF_IMPORT_TENSORFLOW_LIMITS_H

#include "Graph.h"

namespace dtf::import::tensorflow {

class ImportState;

constexpr int64_t kMaxNodes = 10'000'000;
constexpr int kMaxCallDepth = 64;
/// Of `Switch`es. Each op has all the predicates around it.
constexpr size_t kMaxBranchDepth = 200;
/// A loop is written again until its types settle, so the time grows steeply with the nesting.
constexpr int kMaxLoopDepth = 12;

/// Fails if `nodes` are too many, with each function's nodes counted once for each call. It takes
/// time linear in the size of the file.
void checkSize(ImportState &state, llvm::ArrayRef<const Node *> nodes);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_LIMITS_H
