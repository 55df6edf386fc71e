dtf_mlir_library(Import
  SOURCES Branches.cpp Converter.cpp Flow.cpp Frames.cpp Graph.cpp GraphImporter.cpp Loops.cpp
          Protos.cpp Scalars.cpp TensorFlow.cpp
          Ops/Array.cpp Ops/Control.cpp Ops/Math.cpp Ops/Neural.cpp Ops/Slicing.cpp Ops/Optimizers.cpp
          Ops/Shared.cpp Ops/State.cpp
  LINKS dtf::Dialect dtf::TensorFlowProto)
