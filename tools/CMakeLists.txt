foreach(tool run compile translate)
  add_executable(dtf-${tool} dtf-${tool}/main.cpp)
  target_link_libraries(dtf-${tool} PRIVATE dtf::Driver)
endforeach()

add_executable(dtf-serve dtf-serve/main.cpp)
target_link_libraries(dtf-serve PRIVATE dtf::ServeDriver)

add_executable(dtf-opt dtf-opt/main.cpp)
target_link_libraries(dtf-opt PRIVATE dtf::Compiler MLIROptLib)

add_executable(dtf-gen-kernels dtf-gen-kernels/main.cpp)
target_link_libraries(dtf-gen-kernels PRIVATE dtf::Target)

add_executable(dtf-tblgen dtf-tblgen/Contract.cpp dtf-tblgen/main.cpp)
target_include_directories(dtf-tblgen SYSTEM PRIVATE ${LLVM_INCLUDE_DIR})
target_compile_options(dtf-tblgen PRIVATE -O0)
target_link_libraries(dtf-tblgen PRIVATE ${LlvmTableGen} LLVM)

add_executable(dtf-placement-bench dtf-placement-bench/main.cpp)
target_link_libraries(dtf-placement-bench PRIVATE dtf::Planner)

add_executable(dtf-lsp-server dtf-lsp-server/main.cpp)
target_link_libraries(dtf-lsp-server PRIVATE dtf::Compiler)
