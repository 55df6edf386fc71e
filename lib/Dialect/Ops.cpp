// The generated op classes. Their hand-written parts are in one file for each family.

#include "DatasetSyntax.h"
#include "OpHelpers.h"
#include "Syntax.h"

#include "dtf/Dialect/Tensors.h"

#include <numbers>

#define GET_OP_CLASSES
#include "dtf/Dialect/Ops.cpp.inc"
