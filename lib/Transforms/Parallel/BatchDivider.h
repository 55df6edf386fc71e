#ifndef DTF_TRANSFORMS_PARALLEL_BATCHDIVIDER_H
#define DTF_TRANSFORMS_PARALLEL_BATCHDIVIDER_H

#include "Batch.h"
#include "Divider.h"

namespace dtf::parallel {

/// Divides a placed entry's batch among replicas, and each replica's share into micro-batches. Each
/// piece also gets its own copy of the undivided ops, most of which nothing will need.
class BatchDivider : public Divider {
public:
  /// A sum over the batch, and what each replica adds to it.
  struct Sum {
    mlir::Value total;
    Pieces terms;
  };

  /// The first of `replicas` is the device that the entry computes on. Without any, all ops stay
  /// where they are.
  BatchDivider(mlir::func::FuncOp entry, Layouts &layouts, const Batch &batch,
               llvm::ArrayRef<DeviceAttr> replicas, unsigned microBatches,
               llvm::DenseSet<mlir::Operation *> onOwnStatistics);

  /// `kWhole` for an op that serves them all.
  unsigned replicaOf(mlir::Operation *op) const;
  /// Builds for a replica, in front of `op`.
  void enterReplica(mlir::Operation *op, unsigned replica);
  /// A value that is not divided, as a replica has it.
  mlir::Value copyFor(mlir::Value value, unsigned replica);
  /// Whether the value is handed out in pieces.
  bool isCut(mlir::Value value) const { return cutValues.contains(value); }

  /// Puts each micro-batch's ops before the next one's, and each op after what it uses.
  void sort();

  const llvm::SmallVector<DeviceAttr> replicas;
  std::vector<Sum> sums;

private:
  Site siteOf(mlir::Operation *op, unsigned piece) override;
  mlir::Value inputFor(mlir::Value value, unsigned piece) override;
  void visitWhole(mlir::Operation *op) override;
  void reduce(mlir::Operation *op, const Division &division, const Pieces &terms) override;
  void noteVersions(mlir::Value whole, const Pieces &versions) override;

  mlir::Value copyOf(mlir::Value value, unsigned piece);
  bool isWorthRepeating(mlir::Operation *op) const;
  void averageOwnVersions(mlir::Operation *op, const Pieces &versions);

  const unsigned microBatches;
  const int64_t units;
  const llvm::DenseSet<mlir::Operation *> onOwnStatistics;
  llvm::DenseSet<mlir::Value> cutValues;
  /// Each piece's copy of a value; and the version that it has from its own statistics.
  llvm::DenseMap<mlir::Value, Pieces> copies, ownVersions;
};

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_BATCHDIVIDER_H
