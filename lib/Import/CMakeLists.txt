dtf_mlir_library(Import
  SOURCES Branches.cpp Converter.cpp Flow.cpp Frames.cpp Graph.cpp GraphImporter.cpp Loops.cpp
          Protos.cpp Scalars.cpp TensorFlow.cpp
          Ops/Array.cpp Ops/Control.cpp Ops/Math.cpp Ops/Neural.cpp Ops/Slicing.cpp Ops/Optimizers.cpp
          Ops/Shared.cpp Ops/State.cpp
  Contents.cpp FeedTypes.cpp Unsupported.cpp
          Ops/Einsum.cpp Ops/Images.cpp Ops/Indexing.cpp Ops/Items.cpp Ops/Lists.cpp
          Ops/Normalization.cpp Ops/Reductions.cpp Ops/TensorArrays.cpp Ops/Windows.cpp
  LINKS dtf::Dialect dtf::TensorFlowProto)
