add_rlx_layer(Transforms
  ImportPass.cpp
  Options.cpp
  PreparedModel.cpp
  Registration.cpp
  ReportOutput.cpp
  VennReportPass.cpp)
