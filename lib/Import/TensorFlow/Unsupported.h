#ifndef DTF_IMPORT_TENSORFLOW_UNSUPPORTED_H
#define DTF_IMPORT_TENSORFLOW_UNSUPPORTED_H

#include "GraphImporter.h"

namespace dtf::import::tensorflow {

/// For a node that does not call a function of the graph's own.
bool isSupported(const Node &node);

/// Fails unless `nodes`, and all that the functions they call need, can be converted. It reports
/// each op that cannot, and the tensors that could be fed in place of an input pipeline.
void checkSupported(ImportState &state, llvm::ArrayRef<const Node *> nodes);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_UNSUPPORTED_H
