add_rlx_layer(Dispatch NO_MLIR
  CacheFile.cpp
  Candidates.cpp
  Cascade.cpp
  Choice.cpp
  Legality.cpp
  Table.cpp
  TuningCache.cpp)
