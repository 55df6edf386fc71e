dtf_tablegen(generated Target/Gpu/Passes.td Target/Gpu/Passes.h.inc -gen-pass-decls -name GpuTarget)
dtf_mlir_library(GpuTarget
  SOURCES ${generated} AttentionKernels.cpp AttentionTiles.cpp Builtins.cpp Code.cpp ConvertToGpu.cpp
          KernelBuilder.cpp KernelSource.cpp LoopKernels.cpp Pipeline.cpp ProductKernels.cpp ProductTiling.cpp RandomKernels.cpp
          RowKernels.cpp RowNestKernels.cpp TensorCores.cpp WindowKernels.cpp
  LINKS dtf::GpuDialect dtf::Target)
