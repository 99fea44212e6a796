# Not part of libRlx, which a plugin's host should be able to load without a JIT.
add_rlx_layer(Execution SEPARATE
  Array.cpp
  CompiledModel.cpp
  EmulatedGpu.cpp
  Emulator.cpp
  HostPipeline.cpp
  Instrument.cpp
  Jit.cpp
  KernelCheck.cpp
  Layouts.cpp
  Machine.cpp
  MetalShim.cpp
  RandomMatrix.cpp
  Reference.cpp
  Runner.cpp
  Safetensors.cpp
  Semantics.cpp
  Setup.cpp
  Traffic.cpp
  Trial.cpp
  Unpack.cpp
  Weights.cpp)
# The rest is not fuzzed, and the emulator would crawl.
set_source_files_properties(Safetensors.cpp Unpack.cpp Weights.cpp PROPERTIES COMPILE_OPTIONS "${RLX_COVERAGE}")
