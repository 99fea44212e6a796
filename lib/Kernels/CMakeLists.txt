add_rlx_layer(Kernels
  Elements.cpp
  Gemv.cpp
  KernelBuilder.cpp
  Matmul.cpp
  Matrix.cpp
  MatrixUnit.cpp
  Tiled.cpp)
