add_rlx_layer(Analysis
  BatchingFlags.cpp
  Cost.cpp
  Matcher.cpp
  Model.cpp
  Venn.cpp
  Work.cpp)
