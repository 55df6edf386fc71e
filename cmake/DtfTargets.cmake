add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
# The standard library of Debian 12 warns about its own stable_sort.
add_compile_options(-Wno-deprecated-declarations)

# With CMAKE_UNITY_BUILD, files of one folder compile together, a few at a time. The compiler and
# clang-tidy spend most of their time on headers, which they then read once for the group.
function(dtf_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    if(IS_ABSOLUTE ${source})
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in/${folder}" folder)
    list(LENGTH ${folder} earlier)
    list(APPEND ${folder} ${source})
    math(EXPR batch "${earlier} / 10")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}${batch})
  endforeach()
endfunction()

# dtf_library(NAME SOURCES ... [LINKS ...]) defines the static library dtf::NAME.
function(dtf_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(Dtf${name} STATIC ${ARG_SOURCES})
  add_library(dtf::${name} ALIAS Dtf${name})
  dtf_group_by_folder(Dtf${name} ${ARG_SOURCES})
  target_include_directories(Dtf${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(Dtf${name} SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/include)
  target_link_libraries(Dtf${name} PUBLIC ${ARG_LINKS})
endfunction()

# As dtf_library, for code that includes protobuf. Parsing its headers takes longer than the rest.
function(dtf_protobuf_user name)
  dtf_library(${name} ${ARGN})
  target_precompile_headers(Dtf${name} PRIVATE
    <algorithm> <chrono> <condition_variable> <deque> <filesystem> <functional> <map> <mutex> <ranges>
    <set> <span> <thread> <absl/container/flat_hash_map.h> <absl/container/inlined_vector.h>
    <google/protobuf/extension_set.h> <google/protobuf/map_entry_lite.h> <google/protobuf/map_field_lite.h>)
  target_compile_options(Dtf${name} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endfunction()

# dtf_c_library(NAME SOURCES ... LINKS ...) defines DTF::NAME, a shared library that exports only its
# C interface.
function(dtf_c_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  string(TOLOWER dtf-${name} target)
  add_library(${target} SHARED ${ARG_SOURCES})
  add_library(DTF::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} SOVERSION 1)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_link_libraries(${target} PRIVATE ${ARG_LINKS})
  # Threads and the pool of buffers outlive the handles, so the library is never unloaded.
  target_link_options(${target} PRIVATE
    -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map -Wl,--exclude-libs,ALL
    -Wl,--no-undefined -Wl,-z,nodelete)
endfunction()

# As dtf_library, for code that includes MLIR. All of it shares one precompiled header.
function(dtf_mlir_library name)
  dtf_library(${name} ${ARGN})
  target_link_libraries(Dtf${name} PUBLIC dtf::Precompiled)
  target_precompile_headers(Dtf${name} REUSE_FROM DtfPrecompiled)
  target_compile_options(Dtf${name} PRIVATE ${DTF_MLIR_OPTIONS})
endfunction()

# Passes spend their time inside the MLIR library, so more optimisation only slows the build.
set(DTF_MLIR_OPTIONS -O1 "SHELL:-Xclang -fno-pch-timestamp")

# dtf_tablegen(LIST INPUT OUTPUT FLAGS...) generates include/dtf/OUTPUT and appends it to LIST.
function(dtf_tablegen list input output)
  set(tool ${MlirTableGen})
  if(ARGV3 MATCHES "^-gen-instruction-")
    set(tool dtf-tblgen)
    if(DTF_PLAIN_BUILD)
      set(tool ${DTF_PLAIN_BUILD}/bin/dtf-tblgen)
    endif()
  endif()
  set(path ${PROJECT_BINARY_DIR}/include/dtf/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${tool} ${ARGN} -I ${PROJECT_SOURCE_DIR}/include -I ${LLVM_INCLUDE_DIR}
            ${PROJECT_SOURCE_DIR}/include/dtf/${input} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${tool} ${PROJECT_SOURCE_DIR}/include/dtf/${input}
    DEPFILE ${path}.d)
  set(${list} ${${list}} ${path} PARENT_SCOPE)
endfunction()

# dtf_protobuf(LIST NAME) generates the code for proto/dtf/NAME.proto and appends it to LIST.
function(dtf_protobuf list name)
  set(stem ${PROJECT_BINARY_DIR}/include/dtf/${name})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --cpp_out ${PROJECT_BINARY_DIR}/include
            ${PROJECT_SOURCE_DIR}/proto/dtf/${name}.proto
    DEPENDS ${PROJECT_SOURCE_DIR}/proto/dtf/${name}.proto)
  set_source_files_properties(${stem}.pb.cc PROPERTIES COMPILE_OPTIONS -w)
  set(${list} ${${list}} ${stem}.pb.cc PARENT_SCOPE)
endfunction()
