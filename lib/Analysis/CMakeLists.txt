add_rlx_layer(Analysis
  BatchingFlags.cpp
  Cost.cpp
  Footprint.cpp
  Matcher.cpp
  Model.cpp
  Venn.cpp
  Work.cpp)
