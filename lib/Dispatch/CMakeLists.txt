add_rlx_layer(Dispatch NO_MLIR
  CacheFile.cpp
  Candidates.cpp
  Cascade.cpp
  Choice.cpp
  OperandRules.cpp
  Table.cpp
  TuningCache.cpp
  VariantRules.cpp)

# The rules of a family lie beside its kernel, but need no MLIR.
file(GLOB rules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/Kernels/*/*Rules.cpp)
target_sources(RlxDispatch PRIVATE ${rules})
