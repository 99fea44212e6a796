# The `rlx` command takes its flags and their help from the passes.
set(passes ${PROJECT_SOURCE_DIR}/include/Rlx/Transforms/Passes.td)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/rlx)
add_custom_command(OUTPUT rlx/passes.json
  COMMAND llvm-tblgen --dump-json ${includes} -o rlx/passes.json < ${passes}
  DEPENDS ${passes})
add_custom_target(RlxPython ALL DEPENDS rlx/passes.json)

if(RLX_WHEEL)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rlx/passes.json DESTINATION rlx)
  return()
endif()

# With build/python on PYTHONPATH, the sources run on this build, laid out as in the wheel.
file(GLOB entries CONFIGURE_DEPENDS rlx/*)
foreach(entry IN LISTS entries ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${CMAKE_CURRENT_BINARY_DIR}/rlx/${name} SYMBOLIC)
endforeach()
