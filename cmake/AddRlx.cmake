# Compiler settings and helpers shared by every RLX target.

find_program(RLX_CCACHE ccache)
if(RLX_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these, ccache refuses everything that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${RLX_CCACHE})
endif()

# Directory-wide, because TableGen takes its search path from here.
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib)

add_compile_options(
  -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -fno-exceptions
  # A report has the same bytes on every machine.
  -ffp-contract=off
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 20)
  add_compile_options(--warning-suppression-mappings=${CMAKE_CURRENT_LIST_DIR}/SuppressedWarnings.txt)
endif()
if(NOT LLVM_ENABLE_RTTI)
  add_compile_options(-fno-rtti)
endif()
if(RLX_SANITIZERS)
  add_compile_options(-fsanitize=${RLX_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RLX_SANITIZERS})
  # What guides the fuzzers.
  set(RLX_COVERAGE $<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
endif()

# The folder of the file that holds a run path.
set(RLX_ORIGIN $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

# Has a shared library export only the symbols that match the patterns which follow.
function(rlx_export_only library)
  set(list ${CMAKE_CURRENT_BINARY_DIR}/${library}.exports)
  if(APPLE)
    list(JOIN ARGN "\n_" patterns)
    file(CONFIGURE OUTPUT ${list} CONTENT "_@patterns@\n" @ONLY)
    target_link_options(${library} PRIVATE LINKER:-exported_symbols_list,${list})
  else()
    file(CONFIGURE OUTPUT ${list} CONTENT "{ global: ${ARGN}; local: *; };\n")
    target_link_options(${library} PRIVATE LINKER:--version-script=${list})
  endif()
endfunction()

# Adds the sources of one layer to the RLX_LIBRARIES, unless it is SEPARATE.
# Of LLVM and MLIR, a NO_MLIR layer needs only LLVMSupport.
function(add_rlx_layer name)
  cmake_parse_arguments(ARG "NO_MLIR;SEPARATE" "" "" ${ARGN})
  add_library(Rlx${name} OBJECT ${ARG_UNPARSED_ARGUMENTS})
  if(NOT ARG_NO_MLIR)
    add_dependencies(Rlx${name} RlxIncGen)
    # The header is compiled with RLX_COVERAGE, and so must all its users be.
    if(RLX_PCH AND NOT (ARG_SEPARATE AND RLX_COVERAGE))
      target_precompile_headers(Rlx${name} REUSE_FROM RlxPch)
    endif()
  endif()
  if(NOT ARG_SEPARATE)
    foreach(library IN LISTS RLX_LIBRARIES)
      target_sources(${library} PRIVATE $<TARGET_OBJECTS:Rlx${name}>)
    endforeach()
    target_compile_options(Rlx${name} PRIVATE ${RLX_COVERAGE})
  endif()
endfunction()

# Writes every TOML file under data/ into `output`, as {"path", "TOML", "JSON"} initialisers.
function(rlx_embed_data output)
  set(root ${PROJECT_SOURCE_DIR}/data)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${root} ${root}/*.toml)
  list(TRANSFORM paths PREPEND ${root}/ OUTPUT_VARIABLE files)
  add_executable(rlx-embed-data EmbedData.cpp)
  set_target_properties(rlx-embed-data PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(rlx-embed-data SYSTEM PRIVATE
    $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
  add_custom_command(OUTPUT ${output} COMMAND rlx-embed-data ${output} ${paths}
    WORKING_DIRECTORY ${root} DEPENDS rlx-embed-data ${files} COMMENT "Embedding data/")
endfunction()

# Writes each of the files that follow into `folder`/<its name>.inc, as a string literal.
function(rlx_embed_text folder)
  foreach(path IN LISTS ARGN)
    file(READ ${path} text)
    cmake_path(GET path FILENAME name)
    file(CONFIGURE OUTPUT ${folder}/${name}.inc CONTENT "R\"rlx(@text@)rlx\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
endfunction()
