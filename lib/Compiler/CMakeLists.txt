dtf_mlir_library(Compiler
  SOURCES AnyCaller.cpp BatchMetrics.cpp Compiler.cpp Diagnostics.cpp DrawPlan.cpp Explain.cpp
          Forecast.cpp GraphBuilder.cpp Homes.cpp Limits.cpp NamedOptions.cpp Outline.cpp PipelineOptions.cpp Pipelines.cpp
          SourceNames.cpp Threads.cpp Trainers.cpp Translate.cpp
  LINKS dtf::Conversion dtf::GpuTarget dtf::GpuTransforms dtf::Import dtf::Parallel dtf::Target
        dtf::Transforms)

dtf_c_library(Compiler SOURCES CachedOutputs.cpp CApi.cpp CApiGraph.cpp CApiMlir.cpp LINKS dtf::Compiler)
target_precompile_headers(dtf-compiler REUSE_FROM DtfPrecompiled)
target_compile_options(dtf-compiler PRIVATE ${DTF_MLIR_OPTIONS})
set_target_properties(dtf-compiler PROPERTIES DEFINE_SYMBOL "")
