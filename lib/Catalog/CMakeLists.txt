rlx_embed_data(${PROJECT_BINARY_DIR}/include/Rlx/Catalog/BuiltinFiles.inc)
add_rlx_layer(Catalog NO_MLIR
  Builtin.cpp
  Constraint.cpp
  Device.cpp
  Library.cpp
  SourceTree.cpp
  Targets.cpp)
