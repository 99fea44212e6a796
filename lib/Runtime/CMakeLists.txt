rlx_embed_text(${CMAKE_CURRENT_BINARY_DIR} Header/Driver.h Header/Launcher.h)
add_rlx_layer(Runtime NO_MLIR
  Bundle/BundleJson.cpp
  Bundle/BundleReader.cpp
  Bundle/LoadedBundle.cpp
  Bundle/Metadata.cpp
  Bundle/OwnedResources.cpp
  Bundle/ScratchPlan.cpp
  Cuda/Cuda.cpp
  Cuda/CudaDriver.cpp
  Header/WriteHeader.cpp
  Tuning/CandidateRunner.cpp
  Tuning/ChildProcess.cpp
  Tuning/DeviceTimings.cpp
  Tuning/GuardedTimings.cpp
  Tuning/ImportedTimings.cpp
  Tuning/Measurements.cpp
  Tuning/ResultError.cpp
  Tuning/SampleData.cpp
  Tuning/Tuner.cpp
  Tuning/TuningPlan.cpp
  Tuning/TuningRecord.cpp)
set_source_files_properties(Header/WriteHeader.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
