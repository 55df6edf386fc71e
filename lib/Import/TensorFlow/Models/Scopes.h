// TensorFlow keeps two models' resources apart by running each in a session of its own. Here one
// session or cluster may run many, so a name that only its own model can mean gets a suffix.

#ifndef DTF_IMPORT_TENSORFLOW_MODELS_SCOPES_H
#define DTF_IMPORT_TENSORFLOW_MODELS_SCOPES_H

#include "Model.h"

namespace dtf::import {

/// Notes on the nodes that declare resources the attributes that Resources.h reads. `contents` are
/// the model's file; they are empty for a graph that has its session to itself, and may grow.
void scopeResources(Model &model, std::string_view contents);

} // namespace dtf::import

#endif // DTF_IMPORT_TENSORFLOW_MODELS_SCOPES_H
