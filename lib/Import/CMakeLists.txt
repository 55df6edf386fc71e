set(common
  Einsum.cpp Fourier.cpp LargeConstants.cpp Names.cpp Reports.cpp ShapeArithmetic.cpp Sizes.cpp
  SpecialFunctions.cpp WireReader.cpp)
list(TRANSFORM common PREPEND Common/)

set(onnx
  Converter.cpp Entry.cpp GraphImporter.cpp Inspect.cpp Model.cpp NodeOrder.cpp Onnx.cpp Regions.cpp
  Tensors.cpp
  Ops/Activations.cpp Ops/Attention.cpp Ops/Control.cpp Ops/Convolutions.cpp Ops/Elementwise.cpp
  Ops/Formulas.cpp Ops/Indexing.cpp Ops/Losses.cpp Ops/Normalization.cpp Ops/Pools.cpp
  Ops/Products.cpp Ops/Quantization.cpp Ops/QuantizedOps.cpp Ops/Random.cpp Ops/Recurrent.cpp
  Ops/Requantization.cpp
  Ops/Reductions.cpp Ops/Resize.cpp Ops/RuntimeAttention.cpp Ops/Sampling.cpp Ops/Sequences.cpp
  Ops/Shapes.cpp Ops/Signals.cpp Ops/Slicing.cpp Ops/Windows.cpp)
list(TRANSFORM onnx PREPEND Onnx/)

set(tensorflow
  Branches.cpp Contents.cpp Converter.cpp Entry.cpp FeedTypes.cpp Flow.cpp Frames.cpp Graph.cpp
  GraphImporter.cpp Inspect.cpp Limits.cpp Loops.cpp Origin.cpp Outputs.cpp Protos.cpp Resources.cpp
  TensorFlow.cpp UnknownRanks.cpp Unsupported.cpp Ops/Python.cpp
  Ops/Examples.cpp Ops/Parsers.cpp Ops/Readers.cpp Ops/StagingAreas.cpp
  Models/Model.cpp Models/SavedNames.cpp Models/Scopes.cpp Models/Selection.cpp
  Ops/Boxes.cpp Ops/Diagonals.cpp Ops/Features.cpp Ops/Sampling.cpp Ops/Strings.cpp Ops/Volumes.cpp
  Ops/Data/Functions.cpp Ops/Data/Iterators.cpp Ops/Data/Sequences.cpp Ops/Data/Sources.cpp
  Ops/Data/Stages.cpp
  Ops/Array.cpp Ops/Control.cpp Ops/Images.cpp Ops/Indexing.cpp Ops/Items.cpp
  Ops/Ragged.cpp Ops/Segments.cpp Ops/Serialization.cpp Ops/Sets.cpp Ops/SparseLayout.cpp
  Ops/SparseMath.cpp Ops/SparseTensors.cpp
  Ops/Lists.cpp Ops/Math.cpp Ops/Neural.cpp Ops/Normalization.cpp Ops/Optimizers.cpp
  Ops/Optionals.cpp Ops/Reductions.cpp Ops/Shared.cpp Ops/Slicing.cpp Ops/State.cpp Ops/Storage.cpp
  Ops/TensorArrays.cpp Ops/Windows.cpp
  Ops/Cells.cpp Ops/Colors.cpp Ops/Complex.cpp Ops/Draws.cpp Ops/Fourier.cpp Ops/Matrices.cpp
  Ops/Quantization.cpp Ops/Repeat.cpp Ops/Resizes.cpp Ops/Special.cpp)
list(TRANSFORM tensorflow PREPEND TensorFlow/)

dtf_mlir_library(Import
  SOURCES Import.cpp ${common} ${onnx} ${tensorflow}
  LINKS dtf::Dialect dtf::Formats dtf::OnnxProto dtf::TensorFlowProto)
