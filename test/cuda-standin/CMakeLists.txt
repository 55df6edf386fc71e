# A driver and a cuBLASLt for tests, which LD_LIBRARY_PATH puts in the place of NVIDIA's. They are
# never installed.
function(standin_library name version)
  add_library(standin-${name} SHARED ${ARGN})
  target_include_directories(standin-${name} SYSTEM PUBLIC ${CudaHeaders})
  target_compile_options(standin-${name} PRIVATE -frounding-math -fno-math-errno)
  set_target_properties(standin-${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} BUILD_RPATH_USE_ORIGIN ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

standin_library(cuda 1
  Accesses.cpp Arithmetic.cpp Devices.cpp Floats.cpp Interpreter.cpp Memory.cpp Parser.cpp Streams.cpp)
standin_library(cublasLt 13 BlasLt.cpp)
target_link_libraries(standin-cublasLt PUBLIC standin-cuda)
standin_library(cublas 13 Blas.cpp)
target_link_libraries(standin-cublas PUBLIC standin-cublasLt)
