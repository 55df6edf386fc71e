// The routines fit every shape, so they are made once, when dtf is built. The runtime finds them
// through the table that dtf/Support/Tiles.h describes.

#include "../ObjectFiles.h"
#include "Routines.h"

#include "dtf/Support/Tiles.h"
#include "dtf/Target/NativeCode.h"
#include "dtf/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/IR/Constants.h"

using namespace mlir;

namespace dtf {
namespace {

/// A pointer of the table; one with no name is null.
struct Slot {
  std::string name;
  InstructionSet set;
};

void generate(ModuleOp module, InstructionSet set, ElementType type, std::vector<Slot> &slots) {
  auto add = [&](const auto &...suffix) {
    slots.emplace_back(strCat("dtf_matmul_", nameOf(set), "_", type, "_", suffix...), set);
    return matmul::Routine{module, slots.back().name, set, type};
  };
  matmul::emitPack(add("pack"));
  matmul::emitPackTransposed(add("pack_transposed"));
  for (int vectors = 1; vectors <= tiles::kMaxVectors; ++vectors) {
    for (int rows = 1; rows <= tiles::kMaxRows; ++rows) {
      if (rows <= tiles::maxRows(set, vectors))
        matmul::emitTile(add(rows, "x", vectors), rows, vectors);
      else
        slots.emplace_back();
    }
  }
}

} // namespace

Result<std::string> generateMatmulKernels(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, func::FuncDialect, LLVM::LLVMDialect, scf::SCFDialect,
                      vector::VectorDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  std::vector<Slot> slots;
  for (InstructionSet set : kInstructionSets)
    for (ElementType type : tiles::kElementTypes)
      generate(*module, set, type, slots);
  PassManager passes(&context);
  addLoweringToLLVM(passes);
  if (failed(passes.run(*module)))
    return Status(StatusCode::Internal, "the matmul kernels could not be lowered");

  llvm::LLVMContext llvmContext;
  DTF_ASSIGN(std::unique_ptr<llvm::Module> translated, translateToLLVM(*module, llvmContext));
  auto *pointer = llvm::PointerType::getUnqual(llvmContext);
  auto pointers = llvm::map_to_vector(slots, [&](const Slot &slot) -> llvm::Constant * {
    if (slot.name.empty())
      return llvm::ConstantPointerNull::get(pointer);
    llvm::Function *function = translated->getFunction(slot.name);
    function->setLinkage(llvm::GlobalValue::InternalLinkage);
    setInstructionSet(*function, slot.set);
    return function;
  });
  auto *type = llvm::ArrayType::get(pointer, pointers.size());
  auto *table =
      llvm::cast<llvm::GlobalVariable>(translated->getOrInsertGlobal("dtf_matmul_kernels", type));
  table->setInitializer(llvm::ConstantArray::get(type, pointers));
  table->setConstant(true);
  return emitObject(*translated);
}

} // namespace dtf
