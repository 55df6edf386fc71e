#ifndef DTF_IMPORT_UNSUPPORTED_H
#define DTF_IMPORT_UNSUPPORTED_H

#include "GraphImporter.h"

namespace dtf::import {

/// Fails unless `nodes`, and all that the functions they call need, can be converted. It reports
/// each op that cannot, and the tensors that could be fed in place of an input pipeline.
void checkSupported(ImportState &state, llvm::ArrayRef<const Node *> nodes);

} // namespace dtf::import

#endif // DTF_IMPORT_UNSUPPORTED_H
