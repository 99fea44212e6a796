add_rlx_layer(Import
  Architecture.cpp
  BuildAttention.cpp
  BuildFeedForward.cpp
  BuildModel.cpp
  BuildRecurrent.cpp
  Checkpoint.cpp
  CheckTensors.cpp
  Config.cpp
  GraphBuilder.cpp
  GraphDump.cpp
  GraphWeights.cpp
  KeyHints.cpp
  ModelInput.cpp
  ModuleMap.cpp
  Quantization.cpp
  ReadAttention.cpp
  ReadFeedForward.cpp
  ReadIdentity.cpp
  ReadLayerTypes.cpp
  ReadModel.cpp
  ReadQuantization.cpp
  ReadRecurrent.cpp
  ReadRope.cpp
  TensorList.cpp
  TensorSizes.cpp
  Towers.cpp
  Trace.cpp
  TraceKineto.cpp
  TraceStream.cpp
  TraceTables.cpp
  TraceVcd.cpp
  UnexplainedTensors.cpp
  UnmatchedEntries.cpp
  UnreadKeys.cpp)
# Not their targets, whose compiler flags would differ from the precompiled header's.
target_include_directories(RlxImport SYSTEM PRIVATE
  $<TARGET_PROPERTY:simdjson::simdjson,INTERFACE_INCLUDE_DIRECTORIES> ${ZLIB_INCLUDE_DIRS})
set_source_files_properties(TraceKineto.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS $<TARGET_PROPERTY:simdjson::simdjson,INTERFACE_COMPILE_DEFINITIONS>)
