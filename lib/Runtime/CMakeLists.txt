add_rlx_layer(Runtime NO_MLIR
  BundleReader.cpp
  Cuda.cpp
  CudaDriver.cpp
  DeviceTimings.cpp
  ImportedTimings.cpp
  LoadedBundle.cpp
  Measurements.cpp
  Metadata.cpp
  OwnedResources.cpp
  SampleData.cpp
  ScratchPlan.cpp
  Tuner.cpp
  TuningPlan.cpp
  TuningRecord.cpp
  Workbench.cpp)
