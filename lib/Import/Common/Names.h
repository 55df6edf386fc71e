// How a model's own names reach errors, placement rules, feeds and fetches.

#ifndef DTF_IMPORT_COMMON_NAMES_H
#define DTF_IMPORT_COMMON_NAMES_H

#include "dtf/Dialect/Expr.h"

#include "llvm/ADT/StringMap.h"

namespace dtf::import {

/// Makes the node of this name the one that the builder's new ops and errors belong to.
void focusOnNode(ExprBuilder &builder, llvm::StringRef name);

/// The nodes of one entry, as its `dtf.origin` lists them.
class NodeTable {
public:
  explicit NodeTable(mlir::func::FuncOp entry) : origin(originOf(entry)) {}

  /// Lists a node, or finds it. `op` is the framework's name for what it does.
  NodeOp record(llvm::StringRef name, llvm::StringRef op, const DeviceName &device = {},
                llvm::ArrayRef<std::string> colocated = {});

private:
  OriginOp origin;
  llvm::StringMap<NodeOp> recorded;
};

/// Gives an entry the type of its block, which has its return, and names its arguments and results.
void declareEntry(mlir::func::FuncOp entry, llvm::ArrayRef<std::string> feeds,
                  llvm::ArrayRef<std::string> results);

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_NAMES_H
