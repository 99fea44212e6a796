cmake_minimum_required(VERSION 3.25)
project(Acme LANGUAGES C CXX)

set(ACME_RLX_REPOSITORY "" CACHE STRING "A git URL from which to build RLX, if it is not installed")
set(ACME_RLX_TAG main CACHE STRING "The commit to build")

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(ACME_RLX_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(Rlx GIT_REPOSITORY ${ACME_RLX_REPOSITORY} GIT_TAG ${ACME_RLX_TAG})
  FetchContent_MakeAvailable(Rlx)
else()
  find_package(Rlx 0.1 REQUIRED COMPONENTS Static)
endif()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

# Directory-wide, because TableGen takes its search path from here.
include_directories(SYSTEM ${RLX_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})
set(LLVM_TARGET_DEFINITIONS Acme.td)
mlir_tablegen(AcmeDialect.h.inc -gen-dialect-decls -dialect=acme)
mlir_tablegen(AcmeDialect.cpp.inc -gen-dialect-defs -dialect=acme)
mlir_tablegen(AcmeOps.h.inc -gen-op-decls)
mlir_tablegen(AcmeOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(AcmeIncGen)

add_library(AcmeDialect OBJECT Acme.cpp)
add_library(AcmeMain OBJECT acme-opt.cpp)
foreach(objects AcmeDialect AcmeMain)
  add_dependencies(${objects} AcmeIncGen Rlx::Static)
  target_compile_features(${objects} PUBLIC cxx_std_20)
  set_target_properties(${objects} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()

# A tool that links MLIR's archives, and RLX with them.
add_executable(acme-opt-static)
target_link_libraries(acme-opt-static PRIVATE AcmeMain AcmeDialect Rlx::Static MLIROptLib)

if(TARGET Rlx::Rlx)
  # The same tool over the shared libraries.
  add_executable(acme-opt)
  target_link_libraries(acme-opt PRIVATE AcmeMain AcmeDialect Rlx::Rlx)

  # The dialect alone, for a stock mlir-opt that also loads RlxPlugin.so.
  add_library(AcmePlugin MODULE AcmePlugin.cpp)
  set_target_properties(AcmePlugin PROPERTIES PREFIX "")
  target_link_libraries(AcmePlugin PRIVATE AcmeDialect Rlx::Rlx)
  add_dependencies(AcmePlugin AcmeIncGen Rlx::Plugin)
endif()
