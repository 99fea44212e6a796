add_rlx_layer(Runtime NO_MLIR
  Cuda.cpp
  CudaDriver.cpp
  LoadedBundle.cpp
  ScratchPlan.cpp)
target_link_libraries(Rlx PRIVATE ${CMAKE_DL_LIBS})
