find_package(GTest REQUIRED)

# dtf_unit_test(NAME SOURCES ... LINKS ...) builds build/test/unit/NAME-test, which lit finds.
function(dtf_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name}-test ${ARG_SOURCES})
  target_link_libraries(${name}-test PRIVATE ${ARG_LINKS} GTest::gtest_main)
  target_include_directories(${name}-test PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_compile_options(${name}-test PRIVATE -O0)
  set_target_properties(${name}-test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/unit)
endfunction()

dtf_unit_test(support SOURCES Unit/SupportTest.cpp LINKS dtf::Support)
dtf_unit_test(formats SOURCES Unit/FormatsTest.cpp Unit/InstructionsTest.cpp Unit/RecordsTest.cpp
  LINKS dtf::Formats)
dtf_unit_test(planner SOURCES Unit/PlannerTest.cpp LINKS dtf::Planner)
dtf_unit_test(runtime SOURCES Unit/OnceTest.cpp Unit/RuntimeTest.cpp LINKS dtf::Runtime)
dtf_unit_test(in-process SOURCES Unit/InProcessTest.cpp LINKS dtf::Compiler dtf::Runtime)
dtf_unit_test(public-api SOURCES Unit/PublicApiTest.cpp LINKS DTF::Compiler DTF::Runtime)

# An object library has the flags that the compiler's precompiled header was made with.
add_library(DialectTest OBJECT Unit/DialectTest.cpp)
target_link_libraries(DialectTest PUBLIC dtf::GpuDialect GTest::gtest)
target_precompile_headers(DialectTest REUSE_FROM DtfPrecompiled)
target_compile_options(DialectTest PRIVATE ${DTF_MLIR_OPTIONS})
dtf_unit_test(dialect LINKS DialectTest)

set(countingBundle ${CMAKE_CURRENT_BINARY_DIR}/counting.dtfb)
if(DTF_PLAIN_BUILD)
  configure_file(${DTF_PLAIN_BUILD}/test/counting.dtfb ${countingBundle} COPYONLY)
else()
  add_custom_command(
    OUTPUT ${countingBundle}
    COMMAND dtf-compile ${CMAKE_CURRENT_SOURCE_DIR}/Unit/Inputs/counting.mlir --cpu=portable
            --ps_hosts=p:1,p:2 --worker_hosts=w:1,w:2 --job_name=worker --sync-replicas
            -o ${countingBundle}
    DEPENDS Unit/Inputs/counting.mlir dtf-compile dtf-compiler)
endif()
dtf_unit_test(cluster SOURCES Unit/ClusterTest.cpp ${countingBundle} LINKS dtf::Training)

add_subdirectory(Fuzz)

# The tests of packaging move a copy of this out of the checkout.
add_custom_target(installed ALL
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${CMAKE_CURRENT_BINARY_DIR}/installed > installed.log)
add_dependencies(installed dtf-compile dtf-compiler dtf-lsp-server dtf-opt dtf-run dtf-runtime dtf-serve dtf-translate)

add_executable(c-api-user Compiler/c-api.c)
target_link_libraries(c-api-user PRIVATE DTF::Compiler)
set_target_properties(c-api-user PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

find_path(CudaHeaders cublasLt.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CudaHeaders)
  add_subdirectory(cuda-standin)
  dtf_unit_test(cuda-standin
    SOURCES Unit/CudaStandinTest.cpp Unit/CudaStandinBlasTest.cpp Unit/CudaStandinDriverTest.cpp
    LINKS standin-cublas)
  if(TARGET standin-cudnn)
    target_sources(cuda-standin-test PRIVATE Unit/CudaStandinDnnTest.cpp)
    target_link_libraries(cuda-standin-test PRIVATE standin-cudnn)
  endif()
  dtf_unit_test(cuda-api SOURCES Unit/CudaApiTest.cpp LINKS dtf::Runtime)
  target_include_directories(cuda-api-test SYSTEM PRIVATE ${CudaHeaders})
  set_target_properties(cuda-standin-test PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
else()
  message(STATUS "Without the CUDA Toolkit's headers, the tests of the GPU's runtime are left out")
endif()
