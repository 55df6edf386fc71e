cmake_minimum_required(VERSION 3.25)
project(dtf VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# It takes half the time, in a project that includes dtf too.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "dtf is built with Clang, but the compiler is ${CMAKE_CXX_COMPILER}; set CXX=clang++-22")
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(DtfDependencies)
include(DtfTargets)

# For scripts/sanitize.
set(DTF_PLAIN_BUILD "" CACHE PATH "A build to take generated code from, instead of building the compiler")
option(DTF_FUZZ "Build for libFuzzer" OFF)
if(DTF_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_subdirectory(proto)
add_subdirectory(lib)
add_subdirectory(tools)
include(DtfInstall)
include(DtfStandalone)

option(DTF_BUILD_TESTS "Build the tests" OFF)
if(DTF_BUILD_TESTS)
  add_subdirectory(test)
endif()
