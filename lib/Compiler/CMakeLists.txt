dtf_mlir_library(Compiler
  SOURCES Compiler.cpp Diagnostics.cpp DrawPlan.cpp Explain.cpp Limits.cpp Pipelines.cpp SourceNames.cpp
          Translate.cpp
  LINKS dtf::Conversion dtf::GpuTarget dtf::GpuTransforms dtf::Import dtf::Parallel dtf::Target
        dtf::Transforms)

add_library(dtf-compiler SHARED CApi.cpp)
add_library(dtf::CompilerC ALIAS dtf-compiler)
target_include_directories(dtf-compiler PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(dtf-compiler PRIVATE dtf::Compiler)
target_link_options(dtf-compiler PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--no-undefined)
