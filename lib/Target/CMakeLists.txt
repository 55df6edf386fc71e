dtf_tablegen(generated Target/Passes.td Target/Passes.h.inc -gen-pass-decls -name Target)
dtf_tablegen(generated Target/Instructions.td Target/Instructions.cpp.inc -gen-instruction-writers)
dtf_mlir_library(Target
  SOURCES ${generated} Approximations.cpp Backend.cpp ExpandMath.cpp ExportKernels.cpp
          Instructions.cpp Linker.cpp Manifest.cpp ObjectFiles.cpp Pipeline.cpp PrefetchRows.cpp
          Program.cpp TileAndVectorize.cpp
          Matmul/Packing.cpp Matmul/Table.cpp Matmul/Tiles.cpp
  LINKS dtf::PassOrder dtf::Formats ${LldElf} ${LldCommon} ${DTF_SHARED_LLVM} ZLIB::ZLIB zstd::libzstd_shared)
