dtf_tablegen(generated Target/Gpu/Passes.td Target/Gpu/Passes.h.inc -gen-pass-decls -name GpuTarget)
dtf_mlir_library(GpuTarget
  SOURCES ${generated} Builtins.cpp Code.cpp ConvertToGpu.cpp KernelBuilder.cpp KernelSource.cpp
          LoopKernels.cpp Pipeline.cpp RandomKernels.cpp RowKernels.cpp RowNestKernels.cpp WindowKernels.cpp
  LINKS dtf::GpuDialect dtf::Target)
