dtf_tablegen(generated Transforms/Parallel/Passes.td Transforms/Parallel/Passes.h.inc
             -gen-pass-decls -name Parallel)
dtf_mlir_library(Parallel
  SOURCES ${generated} AllReduce.cpp Batch.cpp BatchDivider.cpp Declarations.cpp DivideBatch.cpp
          Divider.cpp LayerDivider.cpp Layers.cpp Layouts.cpp MarkRowsApart.cpp Mirrors.cpp Options.cpp
          OverlapSteps.cpp RowMixing.cpp SplitLayers.cpp SplitVariables.cpp VariableDivider.cpp
  LINKS dtf::Transforms)
