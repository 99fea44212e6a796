add_rlx_layer(Calibration NO_MLIR
  Calibration.cpp
  CalibrationFile.cpp
  ExpertLoad.cpp
  Formula.cpp
  LinkFormulas.cpp
  MixerFormulas.cpp
  OpFormulas.cpp
  Problem.cpp)
