add_rlx_layer(Support NO_MLIR
  Characters.cpp
  Codes.cpp
  Csv/Csv.cpp
  Csv/CsvNumbers.cpp
  Document.cpp
  Error.cpp
  Expression/Expression.cpp
  Expression/ExpressionParser.cpp
  Files.cpp
  Gguf/BlockLayout.cpp
  Invocation.cpp
  Json.cpp
  JsonWriter.cpp
  KernelParam.cpp
  NumberFormat.cpp
  Numbers.cpp
  PortableMath.cpp
  Step.cpp
  Toml.cpp
  Tool.cpp)
target_include_directories(RlxSupport SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(Tool.cpp PROPERTIES COMPILE_DEFINITIONS RLX_VERSION="${PROJECT_VERSION}")
