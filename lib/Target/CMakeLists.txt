add_rlx_layer(Target
  Emit.cpp
  Msl.cpp
  Serialize.cpp
  Tools.cpp
  WgmmaAssembly.cpp)
target_compile_definitions(RlxTarget PRIVATE RLX_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
