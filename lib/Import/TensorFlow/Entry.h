#ifndef DTF_IMPORT_TENSORFLOW_ENTRY_H
#define DTF_IMPORT_TENSORFLOW_ENTRY_H

#include "Models/SavedNames.h"
#include "Models/Selection.h"

#include "dtf/Dialect/Dialect.h"

namespace dtf::import::tensorflow {

/// Gives `entry`, which has an empty block, its body and its type. Throws `InvalidOp`.
void importEntry(const Model &model, const SavedNames &savedNames, const Selection &selection,
                 mlir::func::FuncOp entry);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_ENTRY_H
