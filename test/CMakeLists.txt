configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_library(OtherLlvm MODULE Plugin/Inputs/OtherLlvm.cpp)
set_target_properties(OtherLlvm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
