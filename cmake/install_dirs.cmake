# Where things are installed. Directories inside the prefix become relative to it, so that it can be moved.
include(GNUInstallDirs)

set(RUNNEL_RELOCATABLE ON)
foreach(kind IN ITEMS BINDIR LIBDIR INCLUDEDIR)
  if(IS_ABSOLUTE "${CMAKE_INSTALL_${kind}}")
    cmake_path(IS_PREFIX CMAKE_INSTALL_PREFIX "${CMAKE_INSTALL_${kind}}" NORMALIZE inside)
    if(inside)
      file(RELATIVE_PATH CMAKE_INSTALL_${kind} "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_${kind}}")
    else()
      set(RUNNEL_RELOCATABLE OFF)
    endif()
  endif()
endforeach()

# Dependencies outside the loader's search path must still be found after installation.
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
