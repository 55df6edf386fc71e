#ifndef DTF_COMPILER_FORECAST_H
#define DTF_COMPILER_FORECAST_H

#include "dtf/Planner/Simulator.h"
#include "dtf/Transforms/StepGraph.h"

namespace dtf {

/// What the simulator says of an entry's instructions.
class Forecast {
public:
  /// `lowered` is `entry` after the lowering pipeline.
  Forecast(mlir::func::FuncOp entry, mlir::func::FuncOp lowered, const PlacementOptions &options);

  /// The time of a step, in words.
  std::string headline() const;
  /// The bytes of some of the entry's tensors. If a size is open, it is what the options make
  /// likely, or without any, a lower bound with a `+`.
  std::string describeBytes(llvm::ArrayRef<mlir::Value> tensors) const;
  /// What it has had to guess.
  const std::vector<std::string> &caveats() const { return guesses; }

  struct Usage {
    /// A task's CPU devices share its cores and its memory, and go by the name of the first.
    std::string device;
    double busySeconds, peakBytes, cap;
  };
  Usage usageOf(const DeviceName &device) const;

  /// A run of ops on one device, or a transfer.
  struct Segment {
    double seconds;
    std::string description;
  };
  std::vector<Segment> criticalPath() const;
  /// For an op of `entry`: whether the step waits for its work.
  bool isCritical(mlir::Operation *op) const {
    return critical.contains({enclosingDeviceOf(op), op->getLoc()});
  }

private:
  Cluster cluster;
  planner::CostModel model;
  LikelyShapes shapes;
  bool knowsSizes;
  /// Its groups are the devices.
  planner::Graph graph;
  int stepsInFlight = 1;
  planner::Prediction prediction;
  llvm::DenseSet<std::pair<DeviceAttr, mlir::Location>> critical;
  std::vector<std::string> guesses;
};

using planner::formatSeconds;

/// As `formatBytes`, for a sum that may be beyond any integer.
inline std::string formatEstimate(double bytes) {
  return formatBytes(static_cast<uint64_t>(std::min(bytes, 0x1p63)));
}

} // namespace dtf

#endif // DTF_COMPILER_FORECAST_H
