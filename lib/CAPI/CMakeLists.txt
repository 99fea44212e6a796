add_rlx_layer(CAPI SEPARATE
  Checkpoint.cpp
  Kernels.cpp
  Result.cpp
  Run.cpp)

# In the wheel it also holds MLIR, LLVM and the tools; see tools/wheel.
if(RLX_SHARED OR RLX_WHEEL)
  add_library(RlxC SHARED $<TARGET_OBJECTS:RlxCAPI>)
  add_library(Rlx::C ALIAS RlxC)
  set_target_properties(RlxC PROPERTIES EXPORT_NAME C)
  target_include_directories(RlxC INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  rlx_export_only(RlxC rlx*)
endif()
if(RLX_SHARED)
  target_link_libraries(RlxC PRIVATE RlxExecution Rlx ${CMAKE_DL_LIBS})
  # A RUNPATH would hide the host's own, newer C++ runtime, such as that of a conda environment.
  target_link_options(RlxC PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)
endif()
