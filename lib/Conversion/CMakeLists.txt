dtf_tablegen(generated Conversion/Passes.td Conversion/Passes.h.inc -gen-pass-decls -name Conversion)
dtf_mlir_library(Conversion
  SOURCES ${generated} ConvertToLinalg.cpp LoopNest.cpp NestShapes.cpp RowNest.cpp
          ScalarLoop.cpp ScalarOps.cpp
  LINKS dtf::PassOrder)
