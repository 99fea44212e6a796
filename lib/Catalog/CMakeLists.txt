rlx_embed_data(${CMAKE_CURRENT_BINARY_DIR}/BuiltinFiles.inc)
add_rlx_layer(Catalog NO_MLIR
  ${CMAKE_CURRENT_BINARY_DIR}/BuiltinFiles.inc
  Builtin.cpp
  Constraint.cpp
  DataFile.cpp
  Device.cpp
  Library.cpp
  ReadFamily.cpp
  ReadRule.cpp
  ServingProfile.cpp
  SourceTree.cpp
  Targets.cpp)
target_include_directories(RlxCatalog PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(RlxCatalog PRIVATE simdjson::simdjson)
