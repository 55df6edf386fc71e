if(DTF_PLAIN_BUILD)
  configure_file(${DTF_PLAIN_BUILD}/lib/Runtime/MatmulKernels.o MatmulKernels.o COPYONLY)
else()
  add_custom_command(
    OUTPUT MatmulKernels.o
    COMMAND dtf-gen-kernels MatmulKernels.o
    DEPENDS dtf-gen-kernels)
endif()

dtf_library(Runtime
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/MatmulKernels.o
          Executable.cpp Frame.cpp Kernel.cpp KernelLibrary.cpp Resources.cpp Runner.cpp Step.cpp
          ThreadPool.cpp
          Distributed/Client.cpp Distributed/Coordinator.cpp Distributed/Peers.cpp
          Distributed/RemoteSession.cpp Distributed/Task.cpp Distributed/Worker.cpp
          Kernels/Checks.cpp Kernels/Control.cpp Kernels/Gemm.cpp Kernels/Generated.cpp
          Kernels/Indexing.cpp Kernels/Matmul.cpp Kernels/Philox.cpp Kernels/Random.cpp
          Kernels/LaunchPlan.cpp Kernels/ShapeRules.cpp Kernels/Shapes.cpp Kernels/Variables.cpp
          Kernels/Accumulators.cpp Kernels/Elements.cpp Kernels/Queues.cpp Kernels/Sets.cpp
          Kernels/Shared.cpp Kernels/Strings.cpp Kernels/Tables.cpp Kernels/Lists.cpp
          Kernels/Arrays.cpp Kernels/Channelwise.cpp Kernels/Convolution.cpp Kernels/Ordered.cpp
          Kernels/Dots.cpp Kernels/Narrow.cpp Kernels/Normals.cpp Kernels/Pooling.cpp Kernels/Products.cpp
          Kernels/Sparse.cpp Kernels/SteadyWeights.cpp Kernels/Winograd.cpp
          Gpu/Api.cpp Gpu/Blas.cpp Gpu/Commands.cpp Gpu/CopyLane.cpp Gpu/Device.cpp Gpu/Kernels.cpp
          Gpu/Launch.cpp Gpu/Lines.cpp Gpu/Matmul.cpp Gpu/Movement.cpp Gpu/Multiplier.cpp Gpu/Pool.cpp
          Gpu/Program.cpp Gpu/Queue.cpp Gpu/Random.cpp Gpu/Rows.cpp Gpu/State.cpp Gpu/Windows.cpp
          Transport/Address.cpp Transport/Framing.cpp Transport/GrpcLink.cpp
  LINKS dtf::Formats absl::flat_hash_map absl::flat_hash_set PkgConfig::Grpc Threads::Threads
        ${CMAKE_DL_LIBS})
target_sources(DtfRuntime PRIVATE
  Distributed/Board.cpp Distributed/Questions.cpp Distributed/Store.cpp
  Distributed/Admission.cpp Distributed/Ticker.cpp Kernels/Meetings.cpp Kernels/Storage.cpp Tracer.cpp
  Kernels/Turns.cpp
  Transport/Calls.cpp Transport/Certificates.cpp Transport/GrpcHandshake.cpp Transport/GrpcNetwork.cpp
  Transport/SharedMemory.cpp)
target_compile_options(DtfRuntime PRIVATE -fno-math-errno -Wno-psabi)
