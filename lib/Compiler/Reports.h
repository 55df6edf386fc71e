// A partitioned entry, told to people.

#ifndef DTF_COMPILER_REPORTS_H
#define DTF_COMPILER_REPORTS_H

#include "dtf/Dialect/Annotations.h"

namespace dtf {

class Forecast;

/// A table of each device's ops, memory and traffic, and why each of `nodes` is where it is. Adds
/// the names of all the entry's nodes to `known`.
std::string explain(mlir::func::FuncOp entry, const Forecast &forecast,
                    llvm::ArrayRef<std::string> nodes, std::vector<std::string> &known);

/// Tasks, devices and transfers in Graphviz's language, with nodes folded by name scope.
std::string drawPlan(mlir::func::FuncOp entry, const Forecast &forecast);

} // namespace dtf

#endif // DTF_COMPILER_REPORTS_H
