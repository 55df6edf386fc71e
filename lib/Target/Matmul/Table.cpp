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

void generate(ModuleOp module, InstructionSet set, tiles::Form form, std::vector<Slot> &slots) {
  // Forms and sets that have a routine in common share it.
  auto add = [&](tiles::Word word, const std::string &what, const auto &emit) {
    InstructionSet owner = tiles::ownerOf(set, word);
    std::string name = strCat("dtf_matmul_", nameOf(owner), "_", form.type, "_",
                              static_cast<int>(word), "_", what);
    if (!module.lookupSymbol(name))
      emit(matmul::Routine{module, name, owner, form.type, word});
    slots.emplace_back(name, owner);
  };
  add(tiles::Word::Plain, "pack", matmul::emitPack);
  add(tiles::Word::Plain, "pack_transposed", matmul::emitPackTransposed);
  for (int vectors = 1; vectors <= tiles::kMaxVectors; ++vectors) {
    for (int rows = 1; rows <= tiles::kMaxRows; ++rows) {
      if (tiles::multiplies(set, form.word) && rows <= tiles::maxRows(set, vectors))
        add(form.word, strCat(rows, "x", vectors),
            [&](const matmul::Routine &routine) { matmul::emitTile(routine, rows, vectors); });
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
    for (tiles::Form form : tiles::kForms)
      generate(*module, set, form, slots);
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
