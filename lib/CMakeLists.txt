# Only the shared libraries: a second copy of MLIR in one process breaks the plugin.
add_library(Rlx SHARED)
target_link_libraries(Rlx PUBLIC MLIR LLVM)
# Binding our own calls at link time shortens start-up.
target_link_options(Rlx PRIVATE LINKER:-Bsymbolic-functions)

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
