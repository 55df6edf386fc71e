// LLD registers every target that LLVM was built with, which would link all their backends into the
// wheel. It needs none of them to link an object, so here they are registered by doing nothing.

#include "llvm/Plugins/PassPlugin.h"

#define DTF_OMIT(Name)                                                                             \
  extern "C" void LLVMInitialize##Name##TargetInfo() {}                                            \
  extern "C" void LLVMInitialize##Name##Target() {}                                                \
  extern "C" void LLVMInitialize##Name##TargetMC() {}                                              \
  extern "C" void LLVMInitialize##Name##AsmPrinter() {}                                            \
  extern "C" void LLVMInitialize##Name##AsmParser() {}

DTF_OMIT(AArch64)
DTF_OMIT(AMDGPU)
DTF_OMIT(ARM)
DTF_OMIT(AVR)
DTF_OMIT(BPF)
DTF_OMIT(Hexagon)
DTF_OMIT(Lanai)
DTF_OMIT(LoongArch)
DTF_OMIT(Mips)
DTF_OMIT(MSP430)
DTF_OMIT(PowerPC)
DTF_OMIT(RISCV)
DTF_OMIT(Sparc)
DTF_OMIT(SPIRV)
DTF_OMIT(SystemZ)
DTF_OMIT(VE)
DTF_OMIT(WebAssembly)
DTF_OMIT(XCore)
DTF_OMIT(M68k)
DTF_OMIT(Xtensa)

/// Debian's LLVM names this plugin for link-time optimisation, which dtf does not use.
// NOLINTNEXTLINE(misc-use-internal-linkage)
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}
