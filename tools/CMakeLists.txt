# Adds a tool whose SOURCES define the function `main`. In the wheel, they go into RlxC.
function(add_rlx_tool name main)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_library(${main} OBJECT ${ARG_SOURCES})
  add_dependencies(${main} RlxIncGen)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/Main.c)
  add_executable(Rlx::${name} ALIAS ${name})
  target_compile_definitions(${name} PRIVATE RLX_MAIN=${main})
  if(RLX_WHEEL)
    target_sources(RlxC PRIVATE $<TARGET_OBJECTS:${main}>)
    target_link_libraries(${name} PRIVATE RlxC)
  else()
    target_link_libraries(${name} PRIVATE ${main} ${ARG_LINK})
  endif()
  set(RLX_TOOLS ${RLX_TOOLS} ${name} PARENT_SCOPE)
endfunction()

add_rlx_tool(rlx-emulate rlxEmulateMain
  SOURCES rlx-emulate/EditedKernels.cpp rlx-emulate/rlx-emulate.cpp
  LINK RlxExecution Rlx)
add_rlx_tool(rlx-lsp-server rlxLspServerMain SOURCES rlx-lsp-server/rlx-lsp-server.cpp LINK Rlx)
add_rlx_tool(rlx-opt rlxOptMain
  SOURCES rlx-opt/Help.cpp rlx-opt/ModelPipeline.cpp rlx-opt/rlx-opt.cpp
  LINK Rlx)
add_rlx_tool(rlx-run rlxRunMain
  SOURCES rlx-run/Generation.cpp rlx-run/OpValues.cpp rlx-run/rlx-run.cpp
  LINK RlxExecution Rlx)

find_package(Eigen3 CONFIG)
if(Eigen3_FOUND)
  add_rlx_tool(rlx-calibrate rlxCalibrateMain
    SOURCES rlx-calibrate/Fitting.cpp rlx-calibrate/Solver.cpp rlx-calibrate/Tables.cpp
      rlx-calibrate/rlx-calibrate.cpp
    LINK RlxCalibration RlxCatalog RlxDispatch RlxSupport LLVM)
  target_link_libraries(rlxCalibrateMain PRIVATE Eigen3::Eigen)
endif()

# One file to copy to a GPU machine. It names LLVM's archives, whose targets would add z3 and zstd.
add_library(RlxWithoutMlir STATIC
  $<TARGET_OBJECTS:RlxSupport> $<TARGET_OBJECTS:RlxDispatch> $<TARGET_OBJECTS:RlxRuntime>)
add_executable(rlx-tune rlx-tune/rlx-tune.cpp)
add_executable(Rlx::rlx-tune ALIAS rlx-tune)
target_link_libraries(rlx-tune PRIVATE RlxWithoutMlir
  $<TARGET_FILE:LLVMSupport> $<TARGET_FILE:LLVMDemangle> ${CMAKE_DL_LIBS})
target_link_options(rlx-tune PRIVATE LINKER:$<IF:$<PLATFORM_ID:Darwin>,-dead_strip,--gc-sections>)

list(APPEND RLX_TOOLS rlx-tune)
set(RLX_TOOLS ${RLX_TOOLS} PARENT_SCOPE)

if(RLX_WHEEL)
  add_subdirectory(wheel)
  return()
endif()

add_library(RlxPlugin MODULE rlx-plugin/rlx-plugin.cpp)
add_library(Rlx::Plugin ALIAS RlxPlugin)
set_target_properties(RlxPlugin PROPERTIES PREFIX "" EXPORT_NAME Plugin)
target_link_libraries(RlxPlugin PRIVATE Rlx ${CMAKE_DL_LIBS})

# For `./dev docs`.
add_executable(rlx-manifest ${PROJECT_SOURCE_DIR}/utils/rlx-manifest.cpp)
target_link_libraries(rlx-manifest PRIVATE Rlx)
