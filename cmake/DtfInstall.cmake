# `cmake --install` and CPack. The tree can be moved, since all in it finds the rest by relative paths.

# The component `runtime` runs bundles, and needs no LLVM.
install(TARGETS dtf-run dtf-serve DESTINATION bin COMPONENT runtime)
install(TARGETS dtf-runtime EXPORT DTFRuntime DESTINATION lib COMPONENT runtime)
install(DIRECTORY include/dtf-c include/dtf-cpp DESTINATION include COMPONENT runtime)

install(TARGETS dtf-compile dtf-lsp-server dtf-opt dtf-translate DESTINATION bin COMPONENT compiler)
install(TARGETS dtf-compiler EXPORT DTFCompiler DESTINATION lib COMPONENT compiler)
set_target_properties(dtf-compiler dtf-lsp-server dtf-opt PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})
install(DIRECTORY docs examples DESTINATION share/doc/dtf COMPONENT compiler
        PATTERN lit.cfg.py EXCLUDE PATTERN __pycache__ EXCLUDE)

foreach(part Runtime Compiler)
  string(TOLOWER ${part} component)
  install(EXPORT DTF${part} NAMESPACE DTF:: DESTINATION lib/cmake/DTF COMPONENT ${component})
  configure_file(cmake/dtf.pc.in dtf-${component}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/dtf-${component}.pc DESTINATION lib/pkgconfig COMPONENT ${component})
  install(FILES LICENSE DESTINATION share/doc/dtf-${component} RENAME copyright COMPONENT ${component})
endforeach()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(DTFConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/DTFConfig.cmake ${PROJECT_BINARY_DIR}/DTFConfigVersion.cmake
        DESTINATION lib/cmake/DTF COMPONENT runtime)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The dtf authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Graph compiler and partitioner with a thin gRPC runtime")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "dtf-run, dtf-serve and libdtf-runtime, which run and serve bundles.")
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The tools and the library that compile programs into bundles.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "dtf-runtime (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_COMPILER_PACKAGE_SUGGESTS graphviz)
# With these, dpkg runs ldconfig, and other packages can depend on the libraries.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
