#ifndef DTF_IMPORT_TENSORFLOW_ORIGIN_H
#define DTF_IMPORT_TENSORFLOW_ORIGIN_H

#include "GraphImporter.h"
#include "Models/SavedNames.h"

namespace dtf::import::tensorflow {

/// Lists the `needed` nodes in the graph's order, and with them those that only constrain placement
/// or belong in checkpoints.
void recordNodes(GraphImporter &importer, const Model &model, const SavedNames &savedNames,
                 llvm::ArrayRef<const Node *> needed, bool isSupervised);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_ORIGIN_H
