#ifndef DTF_IMPORT_ONNX_ONNX_H
#define DTF_IMPORT_ONNX_ONNX_H

#include "../Common/FrontEnd.h"

namespace dtf::import::onnx {

const FrontEnd &frontEnd();

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_ONNX_H
