# What `cmake --install` and `cpack` give.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Rlx)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(Rlx RlxC RlxPlugin ${RLX_TOOLS} PROPERTIES
  INSTALL_RPATH "${RLX_ORIGIN};${RLX_ORIGIN}/${to_libraries}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS Rlx RlxC RlxPlugin ${RLX_TOOLS} EXPORT RlxTargets LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS RlxStatic EXPORT RlxStaticTargets)

include(RlxHeaders)
function(rlx_install_headers root)
  foreach(header IN LISTS ARGN)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${root}/include/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder}
      COMPONENT Headers)
  endforeach()
endfunction()
rlx_install_headers(${PROJECT_SOURCE_DIR} ${RLX_API_HEADERS} ${RLX_KEPT_HEADERS} ${RLX_TABLEGEN_FILES})
rlx_install_headers(${PROJECT_BINARY_DIR} ${RLX_GENERATED_HEADERS})

install(DIRECTORY examples schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/rlx USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/rlx)
install(FILES CONTRIBUTING.md LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/rlx)

install(EXPORT RlxTargets NAMESPACE Rlx:: DESTINATION ${package_dir})
install(EXPORT RlxStaticTargets NAMESPACE Rlx:: DESTINATION ${package_dir})
configure_package_config_file(cmake/RlxConfig.cmake.in cmake/RlxConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(cmake/RlxConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/cmake/RlxConfig.cmake ${PROJECT_BINARY_DIR}/cmake/RlxConfigVersion.cmake
  DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME rlx)
set(CPACK_PACKAGE_CONTACT "The RLX project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "lld-${LLVM_VERSION_MAJOR}")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "clang-${LLVM_VERSION_MAJOR}, libmlir-${LLVM_VERSION_MAJOR}-dev, mlir-${LLVM_VERSION_MAJOR}-tools")
include(CPack)
