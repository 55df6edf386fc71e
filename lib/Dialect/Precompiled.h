// The headers that nearly every file of the compiler needs.

#ifndef DTF_DIALECT_PRECOMPILED_H
#define DTF_DIALECT_PRECOMPILED_H

#include "dtf/Dialect/Dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

#endif // DTF_DIALECT_PRECOMPILED_H
