# A prefix can be moved only if everything is installed inside it. A sanitized build is not for installing: it names
# its sources, and a client would need the sanitizer's run-time library.
if(RUNNEL_RELOCATABLE AND NOT RUNNEL_SANITIZE)
  add_test(NAME install.moved_prefix COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check_install.sh ${PROJECT_BINARY_DIR}
           ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR} ${CMAKE_INSTALL_INCLUDEDIR})
  set(tools CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CFLAGS=${CMAKE_C_FLAGS}
            CMAKE_GENERATOR=${CMAKE_GENERATOR} PKG_CONFIG=${PKG_CONFIG_EXECUTABLE})
  set_tests_properties(install.moved_prefix PROPERTIES ENVIRONMENT "${tools}" LABELS install)
endif()
