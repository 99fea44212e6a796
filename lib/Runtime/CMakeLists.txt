add_rlx_layer(Runtime NO_MLIR
  ScratchPlan.cpp)
