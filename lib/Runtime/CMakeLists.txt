if(DTF_PLAIN_BUILD)
  configure_file(${DTF_PLAIN_BUILD}/lib/Runtime/MatmulKernels.o MatmulKernels.o COPYONLY)
else()
  add_custom_command(
    OUTPUT MatmulKernels.o
    COMMAND dtf-gen-kernels MatmulKernels.o
    DEPENDS dtf-gen-kernels)
endif()

set(executor
  Executable.cpp Frame.cpp Journal.cpp Kernel.cpp KernelLibrary.cpp Lookahead.cpp Resources.cpp
  Runner.cpp Sequence.cpp Step.cpp ThreadPool.cpp Tracer.cpp)

set(data
  Archive.cpp Batches.cpp Buffers.cpp Cursor.cpp Files.cpp Function.cpp Iterator.cpp Mapping.cpp
  Nesting.cpp Sequences.cpp Sources.cpp Stage.cpp Traversal.cpp)
list(TRANSFORM data PREPEND Data/)

set(distributed
  Admission.cpp Client.cpp Coordinator.cpp GpuSurvey.cpp Peers.cpp Questions.cpp Registry.cpp
  RemoteSession.cpp Store.cpp Task.cpp TaskFlags.cpp Ticker.cpp Worker.cpp)
list(TRANSFORM distributed PREPEND Distributed/)

set(gpu
  AlongAxis.cpp Api.cpp Attention.cpp Blas.cpp Branches.cpp Commands.cpp Convolution.cpp CopyLane.cpp
  Copying.cpp Device.cpp Devices.cpp Dnn.cpp Extend.cpp GraphCache.cpp Kernels.cpp Launch.cpp Library.cpp Lists.cpp
  Matmul.cpp Modules.cpp Movement.cpp Multiplier.cpp Pool.cpp Pooling.cpp Program.cpp QuantizedMatmul.cpp Queue.cpp
  Random.cpp Rotary.cpp Rows.cpp State.cpp
  StepTimer.cpp)
list(TRANSFORM gpu PREPEND Gpu/)

set(kernels
  Elements.cpp ShapeRules.cpp
  Control/Callback.cpp
  Control/Checks.cpp Control/Control.cpp Control/Once.cpp Control/StepSequencer.cpp
  Convolution/Channelwise.cpp Convolution/Convolution.cpp Convolution/Pooling.cpp Convolution/SlidingDepthwise.cpp
  Convolution/WideningConv.cpp Convolution/Winograd.cpp Convolution/WinogradErrors.cpp
  Fusions/Launch.cpp Fusions/LaunchPlan.cpp Fusions/ProductUpdate.cpp Matmul/Blocks.cpp
  Matmul/Dots.cpp Matmul/Gemm.cpp Matmul/Matmul.cpp Matmul/Narrow.cpp Matmul/PackedWeights.cpp
  Matmul/Products.cpp Matmul/SingleRow.cpp Matmul/Sparse.cpp Matmul/Thin.cpp Matmul/Triangles.cpp
  Matmul/WideningMatmul.cpp
  Transformer/Attention.cpp Transformer/AttentionGradient.cpp Transformer/QuantizedMatmul.cpp
  Transformer/Rotary.cpp Transformer/RoundedProduct.cpp
  Random/Candidates.cpp Random/Normals.cpp Random/Permutation.cpp Random/Philox.cpp Random/Random.cpp
  Strings/CodePoints.cpp Strings/Cross.cpp Strings/Editing.cpp Strings/Hashing.cpp Strings/Regex.cpp
  Strings/Splitting.cpp Strings/Utf8.cpp
  Tensors/NonMaxSuppression.cpp Tensors/SearchSorted.cpp
  Sparse/Encoding.cpp Sparse/Indices.cpp Sparse/Items.cpp Sparse/SparseMatmul.cpp State/RowSums.cpp
  Parsing/Files.cpp Parsing/Parsers.cpp Parsing/Readers.cpp Parsing/StagingAreas.cpp
  State/Accumulators.cpp State/HashTable.cpp State/Meetings.cpp State/Queues.cpp State/Shared.cpp
  State/Sequences.cpp State/Storage.cpp State/Tables.cpp State/Variables.cpp
  Tensors/Indexing.cpp Tensors/Lists.cpp Tensors/ScanAndTopK.cpp Tensors/Shapes.cpp
  Tensors/Strings.cpp Tensors/TensorArrays.cpp Tensors/UniqueAndNonzero.cpp)
list(TRANSFORM kernels PREPEND Kernels/)

set(transport
  Address.cpp Calls.cpp Certificates.cpp Framing.cpp GrpcHandshake.cpp GrpcLink.cpp GrpcNetwork.cpp
  Inflate.cpp PeerUser.cpp PrivatePort.cpp Refusal.cpp SharedMemory.cpp Sockets.cpp UnaryServer.cpp)
list(TRANSFORM transport PREPEND Transport/)

set(weights Constant.cpp DiskCache.cpp Panels.cpp ParameterStore.cpp Provider.cpp)
list(TRANSFORM weights PREPEND Weights/)

dtf_protobuf_user(Runtime
  SOURCES ${executor} ${data} ${distributed} ${gpu} ${kernels} ${transport} ${weights}
          ${CMAKE_CURRENT_BINARY_DIR}/MatmulKernels.o
  LINKS dtf::Formats absl::flat_hash_map absl::flat_hash_set absl::hash PkgConfig::Grpc
        PkgConfig::Re2 PkgConfig::Utf8Proc ${FarmHash}
        Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_compile_options(DtfRuntime PRIVATE -fno-math-errno -Wno-psabi)
