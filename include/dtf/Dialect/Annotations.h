// What the dialect notes on ops, functions and modules, beside their own attributes.

#ifndef DTF_DIALECT_ANNOTATIONS_H
#define DTF_DIALECT_ANNOTATIONS_H

#include "dtf/Dialect/Dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtf {

/// On an op, its request or its device. On a function, the device whose partition it is.
constexpr llvm::StringLiteral kDeviceAttr = "dtf.device";
/// On an op, the node or colocation group that it belongs to.
constexpr llvm::StringLiteral kGroupAttr = "dtf.group";
/// On a module, its `#dtf.cluster`; and its list of `#dtf.rule`s.
constexpr llvm::StringLiteral kClusterAttr = "dtf.cluster";
constexpr llvm::StringLiteral kRulesAttr = "dtf.rules";
/// On a placed function, the device that takes its feeds and returns its fetches.
constexpr llvm::StringLiteral kCallerAttr = "dtf.caller";
/// On a partitioned entry, the functions that run on the other devices.
constexpr llvm::StringLiteral kPartitionsAttr = "dtf.partitions";
/// On an entry, the key of the variable that counts the steps of training.
constexpr llvm::StringLiteral kGlobalStepAttr = "dtf.global_step";
/// On an entry, the prefix of the checkpoint that holds its variables' values.
constexpr llvm::StringLiteral kCheckpointAttr = "dtf.checkpoint";
/// On an entry that is a pipeline, how many steps of a run may be in flight. Its tasks prefer the
/// oldest step's work, and within a step, the earliest.
constexpr llvm::StringLiteral kStepsInFlightAttr = "dtf.steps_in_flight";
/// On an entry whose callers' rows may be joined into one batch, with the same results.
constexpr llvm::StringLiteral kRowsApartAttr = "dtf.rows_apart";
/// On an argument or a result, the name that it is fed, fetched or targeted by.
constexpr llvm::StringLiteral kNameAttr = "dtf.name";
/// On an entry's argument, a name for each of its sizes, or an empty one. Sizes of one name are
/// equal, which the runtime checks.
constexpr llvm::StringLiteral kSizesAttr = "dtf.sizes";
/// On an op, where each of its tensor results lives in the block's arena, or -1.
constexpr llvm::StringLiteral kArenaOffsetsAttr = "dtf.arena_offsets";

/// The op's own request or device; null if it has none.
DeviceAttr deviceOf(mlir::Operation *op);
/// The device of the op, or else of the nearest op around it that has one.
DeviceAttr enclosingDeviceOf(mlir::Operation *op);
/// A null device removes the request.
void setDevice(mlir::Operation *op, DeviceAttr device);
mlir::StringAttr groupOf(mlir::Operation *op);

/// Whether every device has the op's results for free, so that it needs no device of its own.
bool isEverywhere(mlir::Operation *op);
/// Whether the op's regions hold ops that are placed and scheduled on their own.
bool isControlFlow(mlir::Operation *op);
/// Calls `visit` on the ops that do work, in order, looking into control flow but not into the
/// bodies of kernels. An op with regions comes before its contents.
void forEachScheduledOp(mlir::Block &block, llvm::function_ref<void(mlir::Operation *)> visit);
/// The op's operands, and the outside values that its regions use.
llvm::SmallVector<mlir::Value> inputsOf(mlir::Operation *op);

/// Builds, in front of `op`, one like it with other operands and results, and moves the regions
/// over.
mlir::Operation *rebuild(mlir::Operation *op, mlir::ValueRange operands, mlir::TypeRange results);

/// What a task knows a resource by.
std::string resourceKey(llvm::StringRef container, llvm::StringRef sharedName);
inline std::string resourceKey(ResourceOpInterface op) {
  return resourceKey(op.getContainer(), op.getSharedName());
}

/// Whether a node stands for state that has a home, and that checkpoints hold.
inline bool isSavedState(NodeOp node) {
  return node.getDeclaresAttr() && node.getSharedAsAttr() && deviceOf(node);
}

/// The name in a location; empty if it has none.
llvm::StringRef nameIn(mlir::Location location);
/// As in "'add' (model.mlir:3:7)", with whichever of the two is known.
std::string describe(mlir::Location location);

/// Without a seed or a key, any numbers will do.
inline bool isSeeded(RandomOpInterface draw) {
  return draw.getSeed() != 0 || draw.getSeed2() != 0 || draw.getKey();
}
/// What a client knows the op's random numbers by.
std::string streamOf(RandomOpInterface draw);
/// Seeded ops with one location, such as the copies of an inlined one, share a stream. This writes
/// its name into them, so that it no longer takes the location to tell.
void nameSharedStreams(mlir::Operation *root);

std::string feedName(mlir::func::FuncOp entry, unsigned index);
/// What an entry calls one size of its argument. Empty for any other value, or without a name.
llvm::StringRef sizeNameOf(mlir::Value argument, int64_t axis);
/// A result that is a token is a target, and any other is a fetch.
std::string resultName(mlir::func::FuncOp entry, unsigned index);

/// The public functions with a body.
llvm::SmallVector<mlir::func::FuncOp> entriesOf(mlir::ModuleOp module);
/// A partitioned entry, and then its other partitions.
llvm::SmallVector<mlir::func::FuncOp> partitionsOf(mlir::func::FuncOp entry);
/// The entry's list of nodes, which is created if it is missing.
OriginOp originOf(mlir::func::FuncOp entry);

} // namespace dtf

#endif // DTF_DIALECT_ANNOTATIONS_H
