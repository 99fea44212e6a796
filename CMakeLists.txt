cmake_minimum_required(VERSION 3.25)
project(Rlx VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

option(RLX_PCH "Use a precompiled header" ON)
option(RLX_TESTS "Configure the tests" ${PROJECT_IS_TOP_LEVEL})
set(RLX_SANITIZERS "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22 OR NOT TARGET MLIR OR NOT TARGET LLVM)
  message(FATAL_ERROR
    "RLX needs MLIR 22 with libMLIR.so and libLLVM.so, but ${MLIR_DIR} holds "
    "${LLVM_PACKAGE_VERSION}. Set MLIR_DIR to <prefix>/lib/cmake/mlir.")
endif()
find_package(tomlplusplus 3.3 REQUIRED CONFIG)
find_package(Eigen3 REQUIRED CONFIG)
find_package(simdjson REQUIRED CONFIG)
find_package(ZLIB REQUIRED)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR} ${PROJECT_SOURCE_DIR}/cmake)
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(AddRlx)

add_subdirectory(include/Rlx)
add_subdirectory(lib)
add_subdirectory(tools)
if(RLX_TESTS)
  add_subdirectory(test)
endif()
