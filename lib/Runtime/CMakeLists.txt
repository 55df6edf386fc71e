if(DTF_PLAIN_BUILD)
  configure_file(${DTF_PLAIN_BUILD}/lib/Runtime/MatmulKernels.o MatmulKernels.o COPYONLY)
else()
  add_custom_command(
    OUTPUT MatmulKernels.o
    COMMAND dtf-gen-kernels MatmulKernels.o
    DEPENDS dtf-gen-kernels)
endif()

set(executor
  Executable.cpp Frame.cpp Journal.cpp Kernel.cpp KernelLibrary.cpp Resources.cpp Runner.cpp
  Step.cpp ThreadPool.cpp Tracer.cpp)

set(distributed
  Admission.cpp Board.cpp Client.cpp Coordinator.cpp Peers.cpp Questions.cpp RemoteSession.cpp
  Store.cpp Task.cpp TaskFlags.cpp Ticker.cpp Worker.cpp)
list(TRANSFORM distributed PREPEND Distributed/)

set(gpu
  Api.cpp Blas.cpp Commands.cpp CopyLane.cpp Device.cpp Kernels.cpp Launch.cpp Lines.cpp Matmul.cpp
  Movement.cpp Multiplier.cpp Pool.cpp Program.cpp Queue.cpp Random.cpp Rows.cpp State.cpp Windows.cpp)
list(TRANSFORM gpu PREPEND Gpu/)

set(kernels
  Accumulators.cpp Arrays.cpp Channelwise.cpp Checks.cpp Control.cpp Convolution.cpp Dots.cpp
  Elements.cpp Gemm.cpp Generated.cpp Indexing.cpp LaunchPlan.cpp Lists.cpp Matmul.cpp Meetings.cpp
  Narrow.cpp Normals.cpp Ordered.cpp Philox.cpp Pooling.cpp Products.cpp Queues.cpp Random.cpp Sets.cpp
  ShapeRules.cpp Shapes.cpp Shared.cpp Sparse.cpp SteadyWeights.cpp Storage.cpp Strings.cpp
  TableEntries.cpp Tables.cpp Turns.cpp Variables.cpp Winograd.cpp WinogradErrors.cpp)
list(TRANSFORM kernels PREPEND Kernels/)

set(transport
  Address.cpp Calls.cpp Certificates.cpp Framing.cpp GrpcHandshake.cpp GrpcLink.cpp GrpcNetwork.cpp
  Inflate.cpp PeerUser.cpp PrivatePort.cpp Refusal.cpp SharedMemory.cpp Sockets.cpp)
list(TRANSFORM transport PREPEND Transport/)

dtf_library(Runtime
  SOURCES ${executor} ${distributed} ${gpu} ${kernels} ${transport}
          ${CMAKE_CURRENT_BINARY_DIR}/MatmulKernels.o
  LINKS dtf::Formats absl::flat_hash_map absl::flat_hash_set absl::hash PkgConfig::Grpc
        Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_compile_options(DtfRuntime PRIVATE -fno-math-errno -Wno-psabi)
