# Puts everything that the tools need into RlxC, and installs it in the Python package.

set(RLX_SYSROOT "" CACHE PATH "An older C library to link against")

add_rlx_tool(ld.lld rlxLldMain SOURCES Lld.cpp)

target_sources(RlxC PRIVATE $<TARGET_PROPERTY:RlxStatic,SOURCES> $<TARGET_OBJECTS:RlxExecution>)
set_target_properties(RlxStatic PROPERTIES EXCLUDE_FROM_ALL ON)

# LLVM, MLIR and lld each initialise every back end. Defining those functions leaves the others out of the link.
set(unused_back_ends ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_back_ends AMDGPU NVPTX ${LLVM_NATIVE_ARCH})
foreach(back_end IN LISTS unused_back_ends)
  foreach(part AsmParser AsmPrinter Disassembler Target TargetInfo TargetMC)
    string(APPEND stubs "void LLVMInitialize${back_end}${part}(void) {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT UnusedBackEnds.c CONTENT "${stubs}")
target_sources(RlxC PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/UnusedBackEnds.c)

# By file, since the targets would bring in libLLVM.so and z3.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
target_link_libraries(RlxC PRIVATE ${archives})
foreach(name lldELF lldCommon z zstd)
  find_library(RLX_ARCHIVE_${name} lib${name}.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
  target_link_libraries(RlxC PRIVATE ${RLX_ARCHIVE_${name}})
endforeach()
target_link_libraries(RlxC PRIVATE
  $<IF:$<TARGET_EXISTS:simdjson::simdjson_static>,simdjson::simdjson_static,simdjson::simdjson> ${CMAKE_DL_LIBS})

if(APPLE)
  target_link_options(RlxC PRIVATE LINKER:-dead_strip)
else()
  foreach(target RlxC ${RLX_TOOLS})
    # Unlike GNU ld, lld takes archives in any order.
    target_link_options(${target} PRIVATE -fuse-ld=lld -pthread -static-libstdc++ -static-libgcc
      LINKER:--gc-sections,--icf=safe,--as-needed,-z,defs)
    if(RLX_SYSROOT)
      target_link_options(${target} PRIVATE
        LINKER:--sysroot=${RLX_SYSROOT} -B${RLX_SYSROOT}/usr/lib64 -L${RLX_SYSROOT}/usr/lib64)
    endif()
  endforeach()
endif()
if(RLX_SYSROOT)
  add_library(RlxOldGlibc OBJECT OldGlibc.c)
  target_link_libraries(RlxC PRIVATE RlxOldGlibc)
  target_link_libraries(rlx-tune PRIVATE RlxOldGlibc)
endif()

set_target_properties(${RLX_TOOLS} PROPERTIES INSTALL_RPATH ${RLX_ORIGIN}/../lib)
set_target_properties(ld.lld PROPERTIES INSTALL_RPATH ${RLX_ORIGIN}/..)
set_target_properties(RlxC PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
list(REMOVE_ITEM RLX_TOOLS ld.lld)
install(TARGETS RlxC ${RLX_TOOLS} LIBRARY DESTINATION rlx/lib RUNTIME DESTINATION rlx/bin)
install(TARGETS ld.lld DESTINATION rlx/lib/rlx-tools)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/rlx-c DESTINATION rlx/include)
