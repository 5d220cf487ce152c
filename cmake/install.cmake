# Installs the libraries, the headers, the command, and the files through which other builds find them.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_property(TARGET tensorflow_framework APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
set_property(TARGET runnel APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

install(TARGETS tensorflow EXPORT Runnel INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS tensorflow_framework runnel)
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/runnel")
install(FILES docs/runnel.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")

# The package has no dependencies of its own to find, so its exported targets are the whole of it.
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/Runnel")
install(EXPORT Runnel NAMESPACE Runnel:: FILE RunnelConfig.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(RunnelConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/RunnelConfigVersion.cmake" DESTINATION "${package_dir}")

if(RUNNEL_RELOCATABLE)
  set(root "/")
  cmake_path(RELATIVE_PATH root BASE_DIRECTORY "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" OUTPUT_VARIABLE up_to_prefix)
  set(pc_prefix "\${pcfiledir}/${up_to_prefix}")
else()
  set(pc_prefix "${CMAKE_INSTALL_PREFIX}")
endif()
# Appending an absolute directory replaces the prefix.
cmake_path(APPEND pc_libdir "\${prefix}" "${CMAKE_INSTALL_LIBDIR}")
cmake_path(APPEND pc_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")

# One library under two names: clients ask `tensorflow` for an API level, and `runnel` for Runnel's own version.
function(runnel_pkg_config pc_name pc_version)
  configure_file(cmake/module.pc.in ${pc_name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${pc_name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
runnel_pkg_config(tensorflow ${RUNNEL_API_LEVEL})
runnel_pkg_config(runnel ${PROJECT_VERSION})
