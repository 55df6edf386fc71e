#ifndef DTF_IMPORT_ONNX_OPS_RESIZE_H
#define DTF_IMPORT_ONNX_OPS_RESIZE_H

#include "dtf/Dialect/Expr.h"

namespace dtf::import::onnx {

/// The weight that cubic interpolation gives to a sample at a distance, which is at least 0.
Expr cubicWeight(Expr distance, double sharpness);

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_OPS_RESIZE_H
