#ifndef DTF_TARGET_MANIFEST_H
#define DTF_TARGET_MANIFEST_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/program.pb.h"

namespace dtf {

/// Says what a runner needs to know of a partitioned entry: its feeds and fetches, where its nodes
/// are, and the state that a checkpoint holds for it.
void emitManifest(mlir::func::FuncOp entry, proto::Entry &program);

} // namespace dtf

#endif // DTF_TARGET_MANIFEST_H
