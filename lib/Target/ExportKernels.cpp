#include "dtf/Target/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_EXPORTKERNELSPASS
#include "dtf/Target/Passes.h.inc"

/// A flat memref is passed as two pointers, an offset, a size and a stride.
static constexpr unsigned kArgumentsPerBuffer = 5;

static void exportKernel(LLVM::LLVMFuncOp kernel) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  Type pointer = LLVM::LLVMPointerType::get(kernel.getContext());
  Type word = builder.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(kernel.getContext()),
                                          {pointer, word, word});
  auto entry = LLVM::LLVMFuncOp::create(builder, kernel.getName(), type);
  kernel.setName((kernel.getName() + "_body").str());
  kernel.setLinkage(LLVM::Linkage::Internal);

  builder.setInsertionPointToStart(entry.addEntryBlock(builder));
  auto bufferAt = [&](unsigned number) -> Value {
    Value slot = LLVM::GEPOp::create(builder, pointer, pointer, entry.getArgument(0),
                                     ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(number)});
    return LLVM::LoadOp::create(builder, pointer, slot);
  };
  Value zero = LLVM::ConstantOp::create(builder, word, 0);
  Value one = LLVM::ConstantOp::create(builder, word, 1);
  unsigned buffers = kernel.getNumArguments() / kArgumentsPerBuffer;
  SmallVector<Value> arguments;
  for (unsigned number = 0; number < buffers; ++number) {
    Value data = bufferAt(number);
    arguments.append({data, data, zero, zero, one});
  }
  arguments.append({bufferAt(buffers), entry.getArgument(1), entry.getArgument(2)});
  LLVM::CallOp::create(builder, kernel, arguments);
  LLVM::ReturnOp::create(builder, ValueRange());
}

namespace {

struct ExportKernelsPass : impl::ExportKernelsPassBase<ExportKernelsPass> {
  void runInOrder() override {
    for (LLVM::LLVMFuncOp function : llvm::to_vector(getOperation().getOps<LLVM::LLVMFuncOp>())) {
      if (function.isExternal())
        continue;
      if (function.isPublic()) {
        exportKernel(function);
        continue;
      }
      // `dtf-expand-math` has outlined it to keep the kernels small.
      function.setLinkage(LLVM::Linkage::Internal);
      function.setNoInline(true);
    }
  }
};

} // namespace
} // namespace dtf
