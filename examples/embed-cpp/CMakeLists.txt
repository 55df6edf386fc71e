cmake_minimum_required(VERSION 3.25)
project(embed-cpp CXX)

find_package(DTF 0.2 REQUIRED COMPONENTS Compiler Runtime)

add_executable(embed-cpp main.cpp)
target_compile_features(embed-cpp PRIVATE cxx_std_17)
target_link_libraries(embed-cpp PRIVATE DTF::Compiler DTF::Runtime)
