add_rlx_layer(Runtime NO_MLIR
  Bundle/BundleJson.cpp
  Bundle/BundleReader.cpp
  Bundle/LoadedBundle.cpp
  Bundle/Metadata.cpp
  Bundle/OwnedResources.cpp
  Bundle/ScratchPlan.cpp
  Cuda/Cuda.cpp
  Cuda/CudaDriver.cpp
  Tuning/CandidateRunner.cpp
  Tuning/DeviceTimings.cpp
  Tuning/ImportedTimings.cpp
  Tuning/Measurements.cpp
  Tuning/SampleData.cpp
  Tuning/Tuner.cpp
  Tuning/TuningPlan.cpp
  Tuning/TuningRecord.cpp)
