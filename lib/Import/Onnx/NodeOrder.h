#ifndef DTF_IMPORT_ONNX_NODEORDER_H
#define DTF_IMPORT_ONNX_NODEORDER_H

#include "Model.h"

#include "llvm/ADT/StringSet.h"

namespace dtf::import::onnx {

/// The names that a node reads, with all that the nodes of its own graphs do.
llvm::SmallVector<llvm::StringRef> namesUsedBy(const ox::Node &node);
/// Without those that only one branch of an `If` uses.
llvm::SmallVector<llvm::StringRef> namesAlwaysUsedBy(const ox::Node &node);

/// The nodes that lead to `wanted`, each after those that it needs, and otherwise in their own
/// order. No node has to make the names that are `given`.
Result<std::vector<const ox::Node *>> nodesNeededFor(const Nodes &nodes,
                                                     llvm::ArrayRef<llvm::StringRef> wanted,
                                                     const llvm::StringSet<> &given = {});

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_NODEORDER_H
