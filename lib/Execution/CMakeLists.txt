# Not part of libRlx, which a plugin's host should be able to load without a JIT.
add_rlx_layer(Execution SEPARATE
  Array.cpp
  HostPipeline.cpp
  Jit.cpp
  Reference.cpp
  Safetensors.cpp
  Unpack.cpp
  Weights.cpp)
