cmake_minimum_required(VERSION 3.25)
project(own-opt C CXX)

find_package(DTF REQUIRED COMPONENTS Compiler)
find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)

add_executable(own-opt main.cpp)
target_include_directories(own-opt SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(own-opt PRIVATE DTF::Compiler MLIR LLVM)
