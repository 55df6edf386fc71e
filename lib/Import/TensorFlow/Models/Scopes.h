// TensorFlow keeps two models' resources apart by running each in a session of its own. Here one
// session or cluster may run many, so a name that only its own model can mean gets a suffix.

#ifndef DTF_IMPORT_TENSORFLOW_MODELS_SCOPES_H
#define DTF_IMPORT_TENSORFLOW_MODELS_SCOPES_H

#include "Model.h"

namespace dtf::import::tensorflow {

/// Notes on the nodes that declare resources the attributes that Resources.h reads. A graph that
/// `isExtensible` has its session to itself and may grow, so its names are not tied to its file.
Status scopeResources(Model &model, bool isExtensible);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_MODELS_SCOPES_H
