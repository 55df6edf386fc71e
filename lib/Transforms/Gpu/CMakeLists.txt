dtf_tablegen(generated Transforms/Gpu/Passes.td Transforms/Gpu/Passes.h.inc -gen-pass-decls
             -name GpuTransforms)
dtf_mlir_library(GpuTransforms SOURCES ${generated} InsertCopies.cpp Offload.cpp LINKS dtf::PassOrder)
