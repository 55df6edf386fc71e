dtf_tablegen(generated Transforms/Parallel/Passes.td Transforms/Parallel/Passes.h.inc
             -gen-pass-decls -name Parallel)
dtf_mlir_library(Parallel
  SOURCES ${generated} Options.cpp OverlapSteps.cpp
  LINKS dtf::Transforms)
