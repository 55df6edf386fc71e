dtf_tablegen(generated Target/Gpu/Passes.td Target/Gpu/Passes.h.inc -gen-pass-decls -name GpuTarget)
dtf_mlir_library(GpuTarget
  SOURCES ${generated} AttentionKernels.cpp AttentionOperands.cpp AttentionTeams.cpp AttentionTiles.cpp Builtins.cpp
          Code.cpp ConvertToGpu.cpp DepthwiseKernels.cpp KernelBuilder.cpp KernelSource.cpp LoopKernels.cpp Pipeline.cpp
          ProductKernels.cpp ProductTiling.cpp QuantizedKernels.cpp RandomKernels.cpp RotaryKernels.cpp
          RowKernels.cpp RowNestKernels.cpp TensorCores.cpp WindowKernels.cpp
  LINKS dtf::GpuDialect dtf::Target)
