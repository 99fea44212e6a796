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

# The shipped tables, as a list of string literals.
file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/tuning/*.tsv)
rlx_embed_text(${CMAKE_CURRENT_BINARY_DIR} ${tables})
list(TRANSFORM tables REPLACE ".*/(.*)" "#include \"\\1.inc\"\n,\n")
list(JOIN tables "" includes)
file(CONFIGURE OUTPUT BuiltinTables.inc CONTENT "@includes@" @ONLY)
set_source_files_properties(CacheFile.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
