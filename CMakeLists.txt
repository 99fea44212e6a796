cmake_minimum_required(VERSION 3.25)
project(Rlx VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Tells which GPU kernels a language model needs, and builds them")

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
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "RLX needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_PACKAGE_VERSION}. "
    "Set MLIR_DIR to <prefix>/lib/cmake/mlir.")
endif()
if(TARGET MLIR AND TARGET LLVM)
  set(RLX_SHARED ON)
elseif(PROJECT_IS_TOP_LEVEL)
  message(FATAL_ERROR "The tools of RLX need libMLIR.so and libLLVM.so, which ${MLIR_DIR} lacks. "
    "With such an MLIR, build RLX into your own tool; see docs/guides/embedding.md.")
endif()
find_package(tomlplusplus 3.3 REQUIRED CONFIG)
find_package(simdjson REQUIRED CONFIG)
find_package(ZLIB REQUIRED)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR} ${PROJECT_SOURCE_DIR}/cmake)
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(AddRlx)

set(RLX_INCLUDE_DIRS ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include
  ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS} CACHE INTERNAL "For a host's TableGen")

# A host builds only what it uses.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(on_demand EXCLUDE_FROM_ALL)
endif()
add_subdirectory(include/Rlx ${on_demand})
add_subdirectory(lib ${on_demand})
if(RLX_SHARED)
  add_subdirectory(tools ${on_demand})
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(InstallRlx)
endif()
if(RLX_TESTS)
  add_subdirectory(test)
endif()
