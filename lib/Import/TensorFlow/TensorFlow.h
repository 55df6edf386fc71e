#ifndef DTF_IMPORT_TENSORFLOW_TENSORFLOW_H
#define DTF_IMPORT_TENSORFLOW_TENSORFLOW_H

#include "../Common/FrontEnd.h"

namespace dtf::import::tensorflow {

/// Reads a GraphDef, a MetaGraphDef or a SavedModel's `saved_model.pb`, binary or text.
const FrontEnd &frontEnd();

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_TENSORFLOW_H
