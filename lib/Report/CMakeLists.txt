add_rlx_layer(Report
  JsonWriter.cpp
  Markdown.cpp
  Numbers.cpp
  VennJson.cpp
  VennPage.cpp
  VennWording.cpp)
