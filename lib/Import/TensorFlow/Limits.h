// Bounds far above any real graph, so that a small file cannot ask for endless work.

#ifndef DTF_IMPORT_TENSORFLOW_LIMITS_H
#define DTF_IMPORT_TENSORFLOW_LIMITS_H

#include "Graph.h"

namespace dtf::import {

class ImportState;

constexpr int64_t kMaxNodes = 10'000'000;
/// It is protobuf's own, and so TensorFlow's.
constexpr int kMaxMessageDepth = 100;
constexpr int kMaxCallDepth = 64;
/// Of `Switch`es. Each op has all the predicates around it.
constexpr size_t kMaxBranchDepth = 200;
/// A loop is written again until its types settle, so the time grows steeply with the nesting.
constexpr int kMaxLoopDepth = 12;

/// Whether a binary message of this type is beyond `kMaxMessageDepth` before it shows any damage.
/// The parser does not say why it fails.
bool nestsTooDeeply(std::string_view bytes, const google::protobuf::Descriptor &type);

/// Fails if `nodes` are too many, with each function's nodes counted once for each call. It takes
/// time linear in the size of the file.
void checkSize(ImportState &state, llvm::ArrayRef<const Node *> nodes);

} // namespace dtf::import

#endif // DTF_IMPORT_TENSORFLOW_LIMITS_H
