# The entries are compiled with the tests, so that they cannot go stale. scripts/sanitize links and
# runs the fuzzers.

add_library(FuzzParsers OBJECT Parsers.cpp Records.cpp Requests.cpp)
target_link_libraries(FuzzParsers PUBLIC dtf::Driver dtf::Serving)
target_include_directories(FuzzParsers PRIVATE ${PROJECT_SOURCE_DIR}/lib)
if(DTF_FUZZ)
  add_executable(fuzz-parsers)
  target_link_libraries(fuzz-parsers PRIVATE FuzzParsers -fsanitize=fuzzer)
endif()

add_library(FuzzCompiler OBJECT Compiler.cpp Mutator.cpp)
target_link_libraries(FuzzCompiler PUBLIC dtf::Compiler)
target_include_directories(FuzzCompiler PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_precompile_headers(FuzzCompiler REUSE_FROM DtfPrecompiled)
target_compile_options(FuzzCompiler PRIVATE ${DTF_MLIR_OPTIONS})

# A second build of the compiler would take too long. So only the sources that read input are
# compiled again, as one file, and the rest comes from the ordinary libraries.
set(instrumented Compiler/Limits.cpp Compiler/SourceNames.cpp Transforms/Placement/RulesFile.cpp)
foreach(library Dialect Import)
  get_target_property(sources Dtf${library} SOURCES)
  list(TRANSFORM sources PREPEND ${library}/)
  list(APPEND instrumented ${sources})
endforeach()
# Those two are nearly all generated.
list(REMOVE_ITEM instrumented Dialect/Dialect.cpp Dialect/Ops.cpp)
list(TRANSFORM instrumented PREPEND ${PROJECT_SOURCE_DIR}/lib/)

add_executable(fuzz-compiler EXCLUDE_FROM_ALL ${instrumented})
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
target_compile_options(fuzz-compiler PRIVATE ${sanitizers} -O0 -UNDEBUG -D_GLIBCXX_ASSERTIONS -gline-tables-only
  -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/Inputs/unchecked.txt
  -fsanitize-coverage-allowlist=${CMAKE_CURRENT_SOURCE_DIR}/Inputs/covered.txt)
# A library's object may hold some of these sources beside others that are needed. Ours come first.
target_link_libraries(fuzz-compiler PRIVATE FuzzCompiler ${sanitizers} -Wl,--allow-multiple-definition)
set_target_properties(fuzz-compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
