add_rlx_layer(Import
  GraphDump.cpp
  ImportCheckpoint.cpp
  MistralParams.cpp
  ModelInput.cpp
  Translation.cpp
  Config/Architecture.cpp
  Config/Config.cpp
  Config/DerivedKeys.cpp
  Config/KeyHints.cpp
  Config/ReadAttention.cpp
  Config/ReadDeclared.cpp
  Config/ReadFeedForward.cpp
  Config/ReadIdentity.cpp
  Config/ReadLatentAttention.cpp
  Config/ReadLayerTypes.cpp
  Config/ReadLayers.cpp
  Config/ReadModel.cpp
  Config/ReadRecurrent.cpp
  Config/ReadRope.cpp
  Config/UnreadKeys.cpp
  Gguf/BindTensors.cpp
  Gguf/GgufFiles.cpp
  Gguf/GgufHeader.cpp
  Gguf/GgufModel.cpp
  Gguf/ImportGguf.cpp
  Gguf/TranslateMetadata.cpp
  Graph/BuildAttention.cpp
  Graph/BuildDeclared.cpp
  Graph/BuildFeedForward.cpp
  Graph/BuildLatentAttention.cpp
  Graph/BuildLayers.cpp
  Graph/BuildModel.cpp
  Graph/BuildRecurrent.cpp
  Graph/GraphBuilder.cpp
  Graph/GraphWeights.cpp
  Graph/Streams.cpp
  Quantization/ModuleMap.cpp
  Quantization/Quantization.cpp
  Quantization/ReadAutoRound.cpp
  Quantization/ReadCompressedTensors.cpp
  Quantization/ReadFp8.cpp
  Quantization/ReadGptq.cpp
  Quantization/ReadMlx.cpp
  Quantization/ReadModelOpt.cpp
  Quantization/ReadQuantization.cpp
  Quantization/ReadQuark.cpp
  Quantization/ReadTorchao.cpp
  Quantization/ReadTransformers.cpp
  Quantization/Reading.cpp
  Quantization/UnmatchedEntries.cpp
  Tensors/CheckTensors.cpp
  Tensors/TensorFaults.cpp
  Tensors/TensorList.cpp
  Tensors/TensorSizes.cpp
  Tensors/Towers.cpp
  Tensors/UnexplainedTensors.cpp
  Trace/Trace.cpp
  Trace/TraceKineto.cpp
  Trace/TraceStream.cpp
  Trace/TraceTables.cpp
  Trace/TraceVcd.cpp)
# Not their targets, whose compiler flags would differ from the precompiled header's.
target_include_directories(RlxImport SYSTEM PRIVATE
  $<TARGET_PROPERTY:simdjson::simdjson,INTERFACE_INCLUDE_DIRECTORIES> ${ZLIB_INCLUDE_DIRS})
set_source_files_properties(Trace/TraceKineto.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS $<TARGET_PROPERTY:simdjson::simdjson,INTERFACE_COMPILE_DEFINITIONS>)
