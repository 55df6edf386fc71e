# What scikit-build-core puts into a wheel. The programs come from the project's own build folder,
# so both wheels and the Debian packages share one compilation.
cmake_minimum_required(VERSION 3.25)
project(dtf-wheel LANGUAGES NONE)

option(DTF_WITH_COMPILER "Include the compiler, with LLVM and MLIR linked in" ON)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)
set(built ${root}/build/standalone)

if(DTF_WITH_COMPILER)
  add_custom_target(native ALL COMMAND ${root}/scripts/build standalone USES_TERMINAL)
  install(PROGRAMS ${built}/lib/libdtf-compiler.so DESTINATION dtf/lib)
  set(tools dtf-compile dtf-lsp-server dtf-opt dtf-translate)
else()
  add_custom_target(native ALL COMMAND ${root}/scripts/build standalone-runtime USES_TERMINAL)
endif()
install(PROGRAMS ${built}/lib/libdtf-runtime.so DESTINATION dtf/lib)
foreach(tool dtf-run dtf-serve ${tools})
  install(PROGRAMS ${built}/bin/standalone-${tool} DESTINATION dtf/bin RENAME ${tool})
endforeach()
install(CODE [[
  file(GLOB native ${CMAKE_INSTALL_PREFIX}/dtf/bin/* ${CMAKE_INSTALL_PREFIX}/dtf/lib/*)
  execute_process(COMMAND strip ${native} COMMAND_ERROR_IS_FATAL ANY)
]])
install(DIRECTORY ${root}/python/ DESTINATION . PATTERN __pycache__ EXCLUDE PATTERN *.egg-info EXCLUDE)
install(FILES ${root}/LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
