cmake_minimum_required(VERSION 3.25)
project(WarpDot LANGUAGES C CXX)

if(NOT TARGET Rlx::Rlx)
  find_package(Rlx REQUIRED)
endif()
add_library(WarpDot MODULE WarpDot.cpp)
set_target_properties(WarpDot PROPERTIES PREFIX "")
target_link_libraries(WarpDot PRIVATE Rlx::Rlx)
