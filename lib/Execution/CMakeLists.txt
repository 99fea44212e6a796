# Not part of libRlx, which a plugin's host should be able to load without a JIT.
add_rlx_layer(Execution SEPARATE
  Array.cpp
  Host.cpp
  Runner.cpp
  Setup.cpp
  Checkpoint/Calibration.cpp
  Checkpoint/Conventions.cpp
  Checkpoint/DroppedTensors.cpp
  Checkpoint/Safetensors.cpp
  Checkpoint/Shards.cpp
  Checkpoint/Unpack.cpp
  Checkpoint/Weights.cpp
  Emulator/CompiledModel.cpp
  Emulator/EmulatedGpu.cpp
  Emulator/Emulator.cpp
  Emulator/Instrument.cpp
  Emulator/KernelCheck.cpp
  Emulator/Layouts.cpp
  Emulator/MetalShim.cpp
  Emulator/RandomMatrix.cpp
  Emulator/TestOperands.cpp
  Emulator/WgmmaUses.cpp
  Emulator/WrittenBytes.cpp
  Emulator/Machine/Barriers.cpp
  Emulator/Machine/Copies.cpp
  Emulator/Machine/IntrinsicSemantics.cpp
  Emulator/Machine/Machine.cpp
  Emulator/Machine/Numbers.cpp
  Emulator/Machine/Ordering.cpp
  Emulator/Machine/Scheduler.cpp
  Emulator/Machine/SharedMemory.cpp
  Emulator/Machine/Traffic.cpp
  Emulator/Machine/Wgmma.cpp
  Reference/HostPipeline.cpp
  Reference/Jit.cpp
  Reference/Reference.cpp)
# The rest is not fuzzed, and the emulator would crawl.
set_source_files_properties(Checkpoint/Calibration.cpp Checkpoint/Conventions.cpp Checkpoint/DroppedTensors.cpp
  Checkpoint/Safetensors.cpp Checkpoint/Unpack.cpp Checkpoint/Weights.cpp
  PROPERTIES COMPILE_OPTIONS "${RLX_COVERAGE}")
