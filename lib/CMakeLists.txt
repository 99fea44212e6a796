# For a host that links MLIR's archives. A second copy of MLIR in one process breaks registration.
add_library(RlxStatic STATIC)
add_library(Rlx::Static ALIAS RlxStatic)
set_target_properties(RlxStatic PROPERTIES EXPORT_NAME Static)
target_link_libraries(RlxStatic
  PUBLIC MLIRFuncDialect MLIRIR MLIRPass
  PRIVATE
    MLIRArithToLLVM MLIRBuiltinToLLVMIRTranslation MLIRControlFlowToLLVM MLIRFuncToLLVM
    MLIRBufferizationDialect MLIRFuncTransforms MLIRGPUDialect MLIRLinalgTransforms
    MLIRNVVMToLLVMIRTranslation MLIRROCDLToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIRMathToLLVM
    MLIRMathTransforms MLIRMemRefTransforms MLIRParser MLIRTensorTransforms
    MLIRSCFToControlFlow MLIRSCFTransforms MLIRTosaDialect MLIRTransforms MLIRVectorToLLVM)
if(NOT LLVM_LINK_LLVM_DYLIB)
  llvm_map_components_to_libnames(back_ends Passes ${LLVM_TARGETS_TO_BUILD})
  target_link_libraries(RlxStatic PRIVATE ${back_ends})
endif()
set(RLX_LIBRARIES RlxStatic)

if(RLX_SHARED)
  add_library(Rlx SHARED)
  add_library(Rlx::Rlx ALIAS Rlx)
  set_target_properties(Rlx PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_link_libraries(Rlx PUBLIC MLIR LLVM)
  # Binding our own calls at link time shortens start-up.
  target_link_options(Rlx PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions>)
  list(APPEND RLX_LIBRARIES Rlx)
endif()

foreach(library IN LISTS RLX_LIBRARIES)
  target_compile_features(${library} INTERFACE cxx_std_20)
  if(NOT PROJECT_IS_TOP_LEVEL)
    target_include_directories(${library} SYSTEM INTERFACE ${RLX_INCLUDE_DIRS})
  endif()
  target_link_libraries(${library} PRIVATE simdjson::simdjson ZLIB::ZLIB ${CMAKE_DL_LIBS})
endforeach()

if(RLX_PCH)
  file(CONFIGURE OUTPUT Pch.cpp CONTENT "")
  add_library(RlxPch OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Pch.cpp)
  target_compile_options(RlxPch PRIVATE ${RLX_COVERAGE})
  target_precompile_headers(RlxPch PRIVATE
    <llvm/ADT/TypeSwitch.h>
    <llvm/Support/FormatVariadic.h>
    <llvm/Support/JSON.h>
    <mlir/Dialect/Func/IR/FuncOps.h>
    <mlir/IR/BuiltinOps.h>
    <mlir/IR/DialectImplementation.h>
    <mlir/Pass/Pass.h>)
endif()

# Lowest first. A layer includes only those before it; test/Layering reads this order.
add_subdirectory(Support)
add_subdirectory(Dispatch)
add_subdirectory(Runtime)
add_subdirectory(Catalog)
add_subdirectory(Calibration)
add_subdirectory(Dialect)
add_subdirectory(Import)
add_subdirectory(Analysis)
add_subdirectory(Foreign)
add_subdirectory(Report)
add_subdirectory(Kernels)
add_subdirectory(Conversion)
add_subdirectory(Target)
add_subdirectory(Transforms)
add_subdirectory(Execution)
add_subdirectory(CAPI)
