add_executable(rlx-opt rlx-opt/Help.cpp rlx-opt/ModelPipeline.cpp rlx-opt/rlx-opt.cpp)
target_link_libraries(rlx-opt PRIVATE Rlx)

add_executable(rlx-lsp-server rlx-lsp-server/rlx-lsp-server.cpp)
target_link_libraries(rlx-lsp-server PRIVATE Rlx)

add_executable(rlx-run rlx-run/Generation.cpp rlx-run/OpValues.cpp rlx-run/rlx-run.cpp)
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

add_library(RlxPlugin MODULE rlx-plugin/rlx-plugin.cpp)
set_target_properties(RlxPlugin PROPERTIES PREFIX "" EXPORT_NAME Plugin)
target_link_libraries(RlxPlugin PRIVATE Rlx ${CMAKE_DL_LIBS})

set(RLX_TOOLS rlx-emulate rlx-lsp-server rlx-opt rlx-run rlx-tune)

find_package(Eigen3 CONFIG)
if(Eigen3_FOUND)
  add_executable(rlx-calibrate rlx-calibrate/Fitting.cpp rlx-calibrate/Solver.cpp
    rlx-calibrate/Tables.cpp rlx-calibrate/rlx-calibrate.cpp)
  target_link_libraries(rlx-calibrate PRIVATE RlxCalibration RlxCatalog RlxDispatch RlxSupport LLVM
    Eigen3::Eigen)
  list(APPEND RLX_TOOLS rlx-calibrate)
endif()

set(RLX_TOOLS ${RLX_TOOLS} PARENT_SCOPE)
add_library(Rlx::Plugin ALIAS RlxPlugin)
foreach(tool IN LISTS RLX_TOOLS)
  add_executable(Rlx::${tool} ALIAS ${tool})
endforeach()

# For `./dev docs`.
add_executable(rlx-manifest ${PROJECT_SOURCE_DIR}/utils/rlx-manifest.cpp)
target_link_libraries(rlx-manifest PRIVATE Rlx)
