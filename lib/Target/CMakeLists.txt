dtf_tablegen(generated Target/Passes.td Target/Passes.h.inc -gen-pass-decls -name Target)
dtf_mlir_library(Target
  SOURCES ${generated} Approximations.cpp ExpandMath.cpp ExportKernels.cpp Interface.cpp MatmulKernels.cpp ObjectFiles.cpp
          Pipeline.cpp PrefetchRows.cpp Program.cpp TileAndVectorize.cpp
  LINKS dtf::GpuDialect dtf::Formats ${LldElf} ${LldCommon} LLVM ZLIB::ZLIB zstd::libzstd_shared)
