// Passes ask ops about themselves, so no op may leave a question unanswered.

#include "dtf/Dialect/Gpu/Dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

#include <gtest/gtest.h>

#include <set>

namespace dtf {
namespace {

/// The interfaces that an op must have and lacks.
std::string missingFrom(mlir::RegisteredOperationName op) {
  std::vector<std::string> missing;
  auto require = [&](bool has, const char *name) {
    if (!has)
      missing.emplace_back(name);
  };
  require(op.hasInterface<SizeRuleOpInterface>(), "sizes");
  require(op.hasInterface<ShardingOpInterface>(), "sharding");
  require(op.hasInterface<WorkOpInterface>(), "work");
  require(op.hasInterface<AliasingOpInterface>(), "aliasing");
  require(op.hasInterface<GradientOpInterface>(), "gradient");
  require(op.hasInterface<GpuOpInterface>(), "GPU role");
  if (op.hasTrait<Elementwise>() || op.hasTrait<MapsIndices>())
    require(op.hasInterface<PointwiseOpInterface>(), "cost per element");
  return llvm::join(missing, ", ");
}

TEST(OpInterfaces, EveryOpHasThemAll) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<DtfDialect, gpu::DtfGpuDialect>();
  std::set<std::string> dialects;
  for (mlir::RegisteredOperationName op : context.getRegisteredOperations()) {
    if (op.getDialectNamespace() == "builtin")
      continue;
    dialects.insert(op.getDialectNamespace().str());
    EXPECT_EQ(missingFrom(op), "") << op.getStringRef().str() << " must list these from Traits.td";
  }
  EXPECT_EQ(dialects, (std::set<std::string>{"dtf", "dtfgpu"}));
}

struct CallAliasing : AliasingOpInterface::ExternalModel<CallAliasing, mlir::func::CallOp> {
  Aliasing getAliasing(mlir::Operation *) const { return Aliasing::Possible; }
};

TEST(OpInterfaces, AnOpThatLacksSomeIsFound) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<mlir::func::FuncDialect>();
  mlir::RegisteredOperationName call =
      *mlir::RegisteredOperationName::lookup("func.call", &context);
  EXPECT_EQ(missingFrom(call), "sizes, sharding, work, aliasing, gradient, GPU role");
  mlir::func::CallOp::attachInterface<CallAliasing>(context);
  EXPECT_EQ(missingFrom(call), "sizes, sharding, work, gradient, GPU role");
}

} // namespace
} // namespace dtf
