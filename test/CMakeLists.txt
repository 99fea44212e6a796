configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_library(OtherLlvm MODULE Plugin/Inputs/OtherLlvm.cpp)
set_target_properties(OtherLlvm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(rlx-test-launch tools/rlx-test-launch.cpp)
target_link_libraries(rlx-test-launch PRIVATE RlxExecution Rlx)
add_executable(rlx-test-save tools/rlx-test-save.cpp)
target_link_libraries(rlx-test-save PRIVATE Rlx)
add_executable(rlx-test-bundle tools/rlx-test-bundle.cpp)
target_link_libraries(rlx-test-bundle PRIVATE Rlx)

add_library(MockCuda SHARED tools/MockCuda.cpp)
set_target_properties(MockCuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
target_link_libraries(MockCuda PRIVATE RlxExecution Rlx)
# Like the real driver, it has types of its own behind the handles.
target_compile_options(MockCuda PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/family family)
add_dependencies(WarpDot RlxIncGen)

add_subdirectory(fuzz)
