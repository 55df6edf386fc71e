#include "dtf/Dialect/Diagnostics.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Formats/Weights.h"
#include "dtf/Transforms/Passes.h"

#include <filesystem>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_LOADWEIGHTSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

struct LoadWeightsPass : impl::LoadWeightsPassBase<LoadWeightsPass> {
  using Base::Base;

  void runOnOperation() override {
    std::map<std::string, WeightArchive> archives;
    WalkResult walk = getOperation().walk([&](WeightsOp op) -> WalkResult {
      Result<Tensor> value = load(op, archives);
      if (!value.ok())
        return emitStatus(op.getLoc(), value.status());
      IRRewriter(op).replaceOpWithNewOp<ConstantOp>(op, fromTensor(&getContext(), *value));
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }

  Result<Tensor> load(WeightsOp op, std::map<std::string, WeightArchive> &archives) const {
    std::filesystem::path path = op.getFile().str();
    std::filesystem::path beside = folder.getValue() / path.filename();
    if (std::error_code ignored; !exists(path, ignored) && exists(beside, ignored))
      path = beside;
    if (!archives.contains(path)) {
      DTF_ASSIGN(archives[path], WeightArchive::read(path));
    }
    return archives[path]
        .find(op.getDigest().str(), toTensorType(op.getType()))
        .within(path.string());
  }
};

} // namespace
} // namespace dtf
