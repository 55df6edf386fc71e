#ifndef DTF_IMPORT_TENSORFLOW_MODELS_SAVEDNAMES_H
#define DTF_IMPORT_TENSORFLOW_MODELS_SAVEDNAMES_H

#include "Model.h"

namespace dtf::import::tensorflow {

struct SavedName {
  std::string name;
  /// For a share of a partitioned variable, as `dtf.save` has it.
  std::string part;
};

/// By the node that declares the variable or the table.
using SavedNames = std::map<const Node *, SavedName>;

/// What the model's checkpoints call its variables and tables: whatever its saver restores them
/// from. A node that restores says nothing of shapes, so each gets those of what it fills as an
/// attribute.
SavedNames findSavedNames(Model &model);
constexpr const char *kRestoredShapesAttr = "_restored_shapes";

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_MODELS_SAVEDNAMES_H
