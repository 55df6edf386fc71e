# A driver, a cuBLAS and a cuDNN for tests, which LD_LIBRARY_PATH puts in the place of NVIDIA's.
# They are never installed.
function(standin_library name version)
  add_library(standin-${name} SHARED ${ARGN})
  target_include_directories(standin-${name} SYSTEM PUBLIC ${CudaHeaders})
  target_compile_options(standin-${name} PRIVATE -frounding-math -fno-math-errno)
  set_target_properties(standin-${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} BUILD_RPATH_USE_ORIGIN ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

standin_library(cuda 1
  Accesses.cpp Arithmetic.cpp Calls.cpp Copies.cpp Devices.cpp Floats.cpp Graphs.cpp Interpreter.cpp
  Kernels.cpp Memory.cpp Parser.cpp Streams.cpp TensorCores.cpp)
standin_library(cublasLt 13 BlasLt.cpp Product.cpp)
target_link_libraries(standin-cublasLt PUBLIC standin-cuda)
standin_library(cublas 13 Blas.cpp)
target_link_libraries(standin-cublas PUBLIC standin-cublasLt)

# cuDNN is not a part of the Toolkit.
find_path(CudnnHeaders cudnn_graph.h HINTS ${CudaHeaders})
if(CudnnHeaders)
  standin_library(cudnn 9 Convolution.cpp Descriptor.cpp Dnn.cpp Engines.cpp)
  target_include_directories(standin-cudnn SYSTEM PUBLIC ${CudnnHeaders})
  target_link_libraries(standin-cudnn PUBLIC standin-cuda)
endif()
