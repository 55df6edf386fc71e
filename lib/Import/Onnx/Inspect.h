#ifndef DTF_IMPORT_ONNX_INSPECT_H
#define DTF_IMPORT_ONNX_INSPECT_H

#include "Model.h"

namespace dtf::import::onnx {

/// What a user needs to know of a model in order to run it.
std::string describeModel(const Model &model);

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_INSPECT_H
