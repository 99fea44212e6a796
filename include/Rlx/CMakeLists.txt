set(LLVM_TARGET_DEFINITIONS Dialect/RlxBase.td)
mlir_tablegen(Dialect/RlxDialect.h.inc -gen-dialect-decls)
mlir_tablegen(Dialect/RlxDialect.cpp.inc -gen-dialect-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/RlxAttributes.td)
mlir_tablegen(Dialect/RlxEnums.h.inc -gen-enum-decls)
mlir_tablegen(Dialect/RlxEnums.cpp.inc -gen-enum-defs)
mlir_tablegen(Dialect/RlxAttributes.h.inc -gen-attrdef-decls -attrdefs-dialect=rlx)
mlir_tablegen(Dialect/RlxAttributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=rlx)

set(LLVM_TARGET_DEFINITIONS Dialect/RlxInterfaces.td)
mlir_tablegen(Dialect/RlxOpInterfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Dialect/RlxOpInterfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/RlxTypes.td)
mlir_tablegen(Dialect/RlxTypeInterfaces.h.inc -gen-type-interface-decls)
mlir_tablegen(Dialect/RlxTypeInterfaces.cpp.inc -gen-type-interface-defs)
mlir_tablegen(Dialect/RlxTypes.h.inc -gen-typedef-decls -typedefs-dialect=rlx)
mlir_tablegen(Dialect/RlxTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=rlx)

set(LLVM_TARGET_DEFINITIONS Dialect/RlxOps.td)
mlir_tablegen(Dialect/RlxOps.h.inc -gen-op-decls)
mlir_tablegen(Dialect/RlxOps.cpp.inc -gen-op-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/RlxGpu.td)
mlir_tablegen(Dialect/RlxGpuDialect.h.inc -gen-dialect-decls -dialect=rlx_gpu)
mlir_tablegen(Dialect/RlxGpuDialect.cpp.inc -gen-dialect-defs -dialect=rlx_gpu)
mlir_tablegen(Dialect/RlxGpuTypes.h.inc -gen-typedef-decls -typedefs-dialect=rlx_gpu)
mlir_tablegen(Dialect/RlxGpuTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=rlx_gpu)
mlir_tablegen(Dialect/RlxGpu.h.inc -gen-op-decls)
mlir_tablegen(Dialect/RlxGpu.cpp.inc -gen-op-defs)

set(LLVM_TARGET_DEFINITIONS Transforms/Passes.td)
mlir_tablegen(Transforms/Passes.h.inc -gen-pass-decls -name Rlx)

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect ${CMAKE_CURRENT_BINARY_DIR}/Transforms)
add_public_tablegen_target(RlxIncGen)

# `./dev docs` copies these into docs/reference.
set(TABLEGEN_OUTPUT "")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/docs)
set(LLVM_TARGET_DEFINITIONS Dialect/RlxOps.td)
mlir_tablegen(../../docs/dialect.md -gen-dialect-doc -dialect=rlx)
set(LLVM_TARGET_DEFINITIONS Dialect/RlxGpu.td)
mlir_tablegen(../../docs/kernel-dialect.md -gen-dialect-doc -dialect=rlx_gpu)
set(LLVM_TARGET_DEFINITIONS Transforms/Passes.td)
mlir_tablegen(../../docs/passes.md -gen-pass-doc)
add_custom_target(RlxDocs ALL DEPENDS ${TABLEGEN_OUTPUT})
