# The targets `standalone-runtime` and `standalone` link dtf's objects again, into build/standalone,
# as the wheels need them:
#
# - LLVM and MLIR are inside the compiler's library. Their own shared libraries would be larger than
#   a wheel may be, and could clash with the copies that TensorFlow brings into a process.
# - Most tools are inside the two libraries, so that no code is there twice.
# - Nothing needs more than glibc 2.34 and the runtime libraries of GCC 11.
#
# The programs get their usual names only in a wheel. CMake makes a Ninja target of each file's name,
# so `ninja dtf-run` would otherwise build these.

set(folder ${PROJECT_BINARY_DIR}/standalone)
file(GLOB llvm ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
add_custom_target(standalone-runtime)
add_custom_target(standalone)
add_dependencies(standalone standalone-runtime)

add_library(DtfOlderRuntime OBJECT EXCLUDE_FROM_ALL packaging/OlderRuntime.cpp)
target_link_libraries(DtfOlderRuntime INTERFACE :libleveldb.a :libsnappy.so.1 :libgcc.a)
target_link_options(DtfOlderRuntime INTERFACE
  -Wl,--gc-sections -Wl,--wrap=arc4random
  -Wl,--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
add_library(DtfUnusedTargets OBJECT EXCLUDE_FROM_ALL packaging/UnusedTargets.cpp)
target_include_directories(DtfUnusedTargets SYSTEM PRIVATE ${LLVM_INCLUDE_DIR})

# dtf_standalone(NAME LINKS...) completes the target standalone-NAME.
function(dtf_standalone name)
  set_target_properties(standalone-${name} PROPERTIES
    DTF_STANDALONE ON LINKER_LANGUAGE CXX
    LIBRARY_OUTPUT_DIRECTORY ${folder}/lib RUNTIME_OUTPUT_DIRECTORY ${folder}/bin)
  target_link_libraries(standalone-${name} PRIVATE ${ARGN} DtfOlderRuntime)
endfunction()

# dtf_standalone_library(NAME OBJECTS TOOLS ... LINKS ...) also gives the library each tool's `main`,
# under another name, and makes a program that calls that.
function(dtf_standalone_library name objects)
  cmake_parse_arguments(ARG "" "" "TOOLS;LINKS" ${ARGN})
  add_library(standalone-${name} SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${objects}>)
  dtf_standalone(${name} ${ARG_LINKS})
  set_target_properties(standalone-${name} PROPERTIES OUTPUT_NAME ${name} SKIP_BUILD_RPATH ON)
  target_link_options(standalone-${name} PRIVATE $<TARGET_PROPERTY:${name},LINK_OPTIONS>)
  foreach(tool IN LISTS ARG_TOOLS)
    string(MAKE_C_IDENTIFIER ${tool}-main entry)
    add_custom_command(
      OUTPUT ${folder}/${entry}.o
      COMMAND ${CMAKE_OBJCOPY} --redefine-sym main=${entry} $<TARGET_OBJECTS:${tool}> ${folder}/${entry}.o
      DEPENDS ${tool})
    target_sources(standalone-${name} PRIVATE ${folder}/${entry}.o)
    add_executable(standalone-${tool} EXCLUDE_FROM_ALL packaging/Launcher.c)
    target_compile_definitions(standalone-${tool} PRIVATE DTF_MAIN=${entry})
    target_link_libraries(standalone-${tool} PRIVATE standalone-${name})
    set_target_properties(standalone-${tool} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder}/bin)
    add_dependencies(standalone standalone-${tool})
  endforeach()
endfunction()

dtf_standalone_library(dtf-runtime DtfEmbedding TOOLS dtf-compile dtf-run dtf-translate LINKS dtf::Driver)
dtf_standalone_library(dtf-compiler dtf-compiler TOOLS dtf-lsp-server dtf-opt
  LINKS DtfUnusedTargets dtf::Compiler ${llvm})
# It stays apart, so that nothing else loads the libraries for serving.
add_executable(standalone-dtf-serve EXCLUDE_FROM_ALL $<TARGET_OBJECTS:dtf-serve>)
dtf_standalone(dtf-serve dtf::ServeDriver)
add_dependencies(standalone-runtime standalone-dtf-run standalone-dtf-serve)
