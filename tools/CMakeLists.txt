add_executable(rlx-opt rlx-opt/ModelPipeline.cpp rlx-opt/rlx-opt.cpp)
target_link_libraries(rlx-opt PRIVATE Rlx)

add_executable(rlx-run rlx-run/Generation.cpp rlx-run/rlx-run.cpp)
target_link_libraries(rlx-run PRIVATE RlxExecution Rlx)

add_executable(rlx-emulate rlx-emulate/rlx-emulate.cpp)
target_link_libraries(rlx-emulate PRIVATE RlxExecution Rlx)

# One file to copy to a GPU machine. It names LLVM's archives, whose targets would add z3 and zstd.
add_library(RlxWithoutMlir STATIC
  $<TARGET_OBJECTS:RlxSupport> $<TARGET_OBJECTS:RlxDispatch> $<TARGET_OBJECTS:RlxRuntime>)
add_executable(rlx-tune rlx-tune/rlx-tune.cpp)
target_link_libraries(rlx-tune PRIVATE RlxWithoutMlir
  $<TARGET_FILE:LLVMSupport> $<TARGET_FILE:LLVMDemangle> ${CMAKE_DL_LIBS})
target_link_options(rlx-tune PRIVATE LINKER:--gc-sections)

add_executable(rlx-calibrate rlx-calibrate/Fitting.cpp rlx-calibrate/Solver.cpp
  rlx-calibrate/Tables.cpp rlx-calibrate/rlx-calibrate.cpp)
target_link_libraries(rlx-calibrate PRIVATE RlxCalibration RlxCatalog RlxDispatch RlxSupport LLVM Eigen3::Eigen)

add_library(RlxPlugin MODULE rlx-plugin/rlx-plugin.cpp)
set_target_properties(RlxPlugin PROPERTIES PREFIX "")
target_compile_definitions(RlxPlugin PRIVATE RLX_VERSION="${PROJECT_VERSION}")
target_link_libraries(RlxPlugin PRIVATE Rlx ${CMAKE_DL_LIBS})

# For `./dev docs`.
add_executable(rlx-manifest ${PROJECT_SOURCE_DIR}/utils/rlx-manifest.cpp)
target_compile_definitions(rlx-manifest PRIVATE RLX_VERSION="${PROJECT_VERSION}")
target_link_libraries(rlx-manifest PRIVATE Rlx)
