#include "LoopKernels.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Gpu/Dialect.h"
#include "dtf/Target/Gpu/Passes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace dtf::gpu {

#define GEN_PASS_DEF_CONVERTTOGPUPASS
#include "dtf/Target/Gpu/Passes.h.inc"

namespace {

Type elementOf(Value value) { return getElementTypeOrSelf(value); }

class Converter {
public:
  Converter(mlir::gpu::GPUModuleOp module, bool allowsTf32)
      : module(module), builder(module), builtins(module), allowsTf32(allowsTf32) {}

  LogicalResult convert(Operation *op) {
    Settings settings;
    if (auto launch = dyn_cast<LaunchOp>(op); launch && failed(convertLaunch(launch, settings)))
      return emitError(op->getLoc()) << "expected a launch of one loop nest";
    addMovement(op, settings);
    addArithmetic(op, settings);
    setOffload(op, settings);
    return success();
  }

  /// Those that the GPU has taken over.
  SetVector<func::FuncOp> sources;

private:
  LogicalResult convertLaunch(LaunchOp op, Settings &settings) {
    if (op.getKernel().getRootReference() == module.getSymNameAttr()) {
      settings = offloadOf(op);
      return success();
    }
    auto source = symbols.lookupNearestSymbolFrom<func::FuncOp>(op, op.getKernel());
    if (!source || !KernelSource::fits(source, op.getValues().size()))
      return failure();
    size_t numVariables = llvm::count_if(op.getInputs().getTypes(), llvm::IsaPred<VariableType>);
    std::string name = strCat(source.getName().str(), numVariables > 0 ? "_update" : "");
    auto [entry, isNew] = launches.try_emplace(name);
    auto rows = source.getOps<scf::ForOp>();
    if (isNew)
      entry->second =
          rows.empty() ? emitLoopKernel(module, name, *source.getOps<linalg::GenericOp>().begin(),
                                        numVariables)
                       : emitRowNestKernel(module, name, *rows.begin(), op.getValues().size());
    settings = entry->second;
    op.setKernelAttr(referenceTo(module, name));
    sources.insert(source);
    if (!op.getSparse())
      return success();

    // The host checks the rows, and hands them over as i64.
    SmallVector<Type> elements;
    for (Value value : op.getValues().take_front(numVariables))
      elements.push_back(elementOf(value));
    addGathers(elements, builder.getI64Type(), settings);
    addScatters(Combining::Replace, elements, builder.getI64Type(), settings);
    return success();
  }

  template <typename Make>
  Attribute forEach(ArrayRef<Type> elements, Make make) {
    return builder.getArrayAttr(
        llvm::map_to_vector(elements, [&](Type element) -> Attribute { return make(element); }));
  }

  void addGathers(ArrayRef<Type> elements, Type index, Settings &settings) {
    settings.set("check_indices", builtins.checkIndices(index));
    settings.set("gather", forEach(elements, [&](Type element) {
                   return builtins.gather(builtins.unitOf(element), index);
                 }));
    settings.set("gather_vectors", builtins.gather(builtins.vectorUnit(), index));
  }

  void addScatters(Combining how, ArrayRef<Type> elements, Type index, Settings &settings) {
    settings.set("check_indices", builtins.checkIndices(index));
    settings.set("scatter", forEach(elements, [&](Type element) {
                   return builtins.scatter(how, element, index);
                 }));
  }

  void addMovement(Operation *op, Settings &settings) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<SliceOp, ConcatOp, PackOp, ExtendOp, StackOp, UnstackOp>([&](auto mover) {
          int64_t rank = isa<SliceOp>(op) ? mover.getType().getRank() : 2;
          Type element = elementOf(isa<UnstackOp>(op) ? op->getOperand(0) : op->getResult(0));
          settings.set("copy", builtins.copy(builtins.unitOf(element), rank));
          settings.set("copy_vectors", builtins.copy(builtins.vectorUnit(), rank));
        })
        .Case([&](GatherOp gather) {
          addGathers(elementOf(gather), elementOf(gather.getIndices()), settings);
        })
        .Case<ScatterOp, AssignRowsOp>([&](auto scatter) {
          addScatters(scatter.getCombining(), elementOf(scatter.getRows()),
                      elementOf(scatter.getIndices()), settings);
          if (scatter.getCombining() == Combining::Replace)
            settings.set("settle_owners", builtins.settleOwners(elementOf(scatter.getIndices())));
        })
        .Case([&](SendOp send) {
          DeviceName receiver = send.getDestination().getName();
          if (receiver.type == "GPU" &&
              receiver.taskId() == enclosingDeviceOf(send).getName().taskId())
            settings.set("to_gpu", builder.getI64IntegerAttr(receiver.index.value_or(0)));
        })
        .Case([&](AssignOp assign) {
          if (isPlain(toTensorType(assign.getValue().getType()).element))
            settings.set("replace",
                         builtins.replace(builtins.unitOf(elementOf(assign.getValue()))));
        })
        .Case([&](AssertOp) { settings.set("check_all", builtins.checkAll()); });
  }

  void addArithmetic(Operation *op, Settings &settings) {
    if (allowsTf32 && isa<MatmulOp, FusedMatmulOp, ConvOp, FusedConvOp, ConvTransposeOp,
                          ConvFilterOp, QuantizedMatmulOp>(op))
      settings.set("tf32", builder.getUnitAttr());
    if (isa<WindowOpInterface>(op))
      builtins.addWindowKernels(op, settings);
    if (auto matmul = dyn_cast<MatmulOp>(op))
      builtins.addSmallProduct(op, matmul.getTransposeA(), matmul.getTransposeB(), -HUGE_VAL,
                               HUGE_VAL, settings);
    if (auto matmul = dyn_cast<FusedMatmulOp>(op))
      builtins.addSmallProduct(op, matmul.getTransposeA(), matmul.getTransposeB(),
                               matmul.getLow().convertToDouble(),
                               matmul.getHigh().convertToDouble(), settings);
    llvm::TypeSwitch<Operation *>(op)
        .Case<AttentionOp, AttentionGradientOp>(
            [&](auto) { builtins.addAttentionKernels(op, settings); })
        .Case([&](QuantizedMatmulOp matmul) { builtins.addQuantizedKernels(matmul, settings); })
        .Case([&](RotaryOp rotary) { builtins.addRotaryKernel(rotary, settings); })
        .Case<FusedMatmulOp, FusedConvOp>([&](auto fused) {
          double low = fused.getLow().convertToDouble();
          double high = fused.getHigh().convertToDouble();
          int64_t lanes = lanesFor(elementOf(fused), fused.getType().getShape().back());
          settings.set("finish", builtins.finish(elementOf(fused), lanes, low, high));
          settings.set("finish_lanes", builder.getI64IntegerAttr(lanes));
          if (!fused.getScale() && low == -HUGE_VAL && high == HUGE_VAL)
            settings.set("bias_only", builder.getUnitAttr());
        })
        .Case<SoftmaxOp, LogSoftmaxOp>([&](auto softmax) {
          // A block takes a row that is known to be long.
          int64_t team =
              softmax.getType().getShape().back() > 1024 ? kThreadsPerBlock : kThreadsPerWarp;
          settings.set("rows", builtins.softmax(elementOf(softmax), isa<LogSoftmaxOp>(op), team));
          settings.set("threads_per_row", builder.getI64IntegerAttr(team));
        })
        .Case([&](SumToOp sum) {
          settings.set("sum_to", builtins.sumTo(elementOf(sum), sum.getType().getRank()));
        })
        .Case([&](ScanOp scan) { settings.set("rows", builtins.scan(scan)); })
        .Case([&](TopKOp top) { settings.set("rows", builtins.topK(elementOf(top.getInput()))); })
        .Case([&](RandomOpInterface) { settings.set("draw", builtins.random(op)); });
  }

  mlir::gpu::GPUModuleOp module;
  Builder builder;
  Builtins builtins;
  bool allowsTf32;
  SymbolTableCollection symbols;
  llvm::StringMap<Settings> launches;
};

struct ConvertToGpuPass : impl::ConvertToGpuPassBase<ConvertToGpuPass> {
  using Base::Base;

  void runInOrder() override {
    ModuleOp module = getOperation();
    SmallVector<Operation *> offloaded;
    DenseSet<StringAttr> onHost;
    for (auto function : module.getOps<func::FuncOp>()) {
      function.walk([&](Operation *op) {
        if (offloadOf(op))
          offloaded.push_back(op);
        else if (auto launch = dyn_cast<LaunchOp>(op))
          onHost.insert(launch.getKernel().getLeafReference());
      });
    }
    if (offloaded.empty())
      return markAllAnalysesPreserved();

    auto kernels = module.lookupSymbol<mlir::gpu::GPUModuleOp>(kGpuKernelModule);
    if (!kernels) {
      OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
      kernels = mlir::gpu::GPUModuleOp::create(builder, builder.getUnknownLoc(), kGpuKernelModule);
    }
    Converter converter(kernels, allowsTf32);
    for (Operation *op : offloaded)
      if (failed(converter.convert(op)))
        return signalPassFailure();
    for (func::FuncOp source : converter.sources)
      if (!onHost.contains(source.getSymNameAttr()))
        source.erase();
    llvm::for_each(kernels.getOps<mlir::gpu::GPUFuncOp>(), spillParameters);
    numKernels = kernels.getBody()->getOperations().size();
  }
};

} // namespace
} // namespace dtf::gpu
