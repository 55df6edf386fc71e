#include "ObjectFiles.h"

#include "Backend.h"
#include "Linker.h"

#include "dtf/Target/NativeCode.h"
#include "dtf/Target/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"

using namespace mlir;

namespace dtf {

Result<std::unique_ptr<llvm::Module>> translateToLLVM(ModuleOp module, llvm::LLVMContext &context) {
  // Without the instruction, an exact fused multiply-add would be a slow call.
  module.walk([](LLVM::FMAOp op) {
    IRRewriter(op).replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getType(), op.getOperands());
  });
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());
  std::unique_ptr<llvm::Module> translated = translateModuleToLLVMIR(module, context);
  if (!translated)
    return Status(StatusCode::Internal, "the kernels could not be translated to LLVM IR");
  return translated;
}

void setInstructionSet(llvm::Function &function, InstructionSet set) {
  auto [level, features] = StringRef(infoOf(set).target).split(',');
  function.addFnAttr("target-cpu", level.split('=').second);
  if (!features.empty())
    function.addFnAttr("target-features", "+" + llvm::join(llvm::split(features, ','), ",+"));
  function.addFnAttr("prefer-vector-width", std::to_string(vectorBytesOf(set) * 8));
  // The runtime sets the processor so, and constants must fold to match.
  function.addFnAttr("denormal-fp-math", "preserve-sign,preserve-sign");
  function.setDoesNotThrow();
}

/// The loops arrive tiled and vectorised, so a short clean-up is all that pays for its time.
static llvm::Error addCleanUp(llvm::PassBuilder &builder, llvm::ModulePassManager &passes) {
  return builder.parsePassPipeline(
      passes,
      "cgscc(inline),globaldce,function(instcombine<no-verify-fixpoint>,simplifycfg,early-cse,"
      "loop-mssa(loop-rotate,licm),instcombine<no-verify-fixpoint>,simplifycfg)");
}

Result<std::string> emitObject(llvm::Module &module) {
  DTF_ASSIGN(std::unique_ptr<llvm::TargetMachine> machine,
             aimAt(module, "x86_64-unknown-linux-gnu", "x86-64", "", llvm::Reloc::PIC_));
  return optimizeAndEmit(module, *machine, addCleanUp, llvm::CodeGenFileType::ObjectFile);
}

/// LLVM keeps a lone bf16 in an f32 register, and calls this to get it back, which is exact. Not
/// every host's libraries have it.
static void defineBFloat16Narrowing(llvm::Module &module) {
  llvm::IRBuilder<> builder(module.getContext());
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(builder.getBFloatTy(), builder.getFloatTy(), false),
      llvm::GlobalValue::ExternalLinkage, "__truncsfbf2", module);
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  llvm::Value *upper =
      builder.CreateLShr(builder.CreateBitCast(function->getArg(0), builder.getInt32Ty()), 16);
  builder.CreateRet(builder.CreateBitCast(builder.CreateTrunc(upper, builder.getInt16Ty()),
                                          builder.getBFloatTy()));
}

Result<std::string> compileKernels(ModuleOp kernels, InstructionSet set) {
  PassManager passes(kernels.getContext());
  // Verifying after each pass takes a quarter of their time, and LLVM verifies the outcome.
  passes.enableVerifier(false);
  buildKernelPipeline(passes, set);
  if (failed(passes.run(kernels)))
    return Status(StatusCode::Internal, "the kernels could not be lowered");
  llvm::LLVMContext context;
  DTF_ASSIGN(std::unique_ptr<llvm::Module> module, translateToLLVM(kernels, context));
  defineBFloat16Narrowing(*module);
  for (llvm::Function &function : *module)
    if (!function.isDeclaration())
      setInstructionSet(function, set);
  DTF_ASSIGN(std::string object, emitObject(*module));
  return linkSharedObject(object);
}

} // namespace dtf
