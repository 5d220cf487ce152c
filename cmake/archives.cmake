# `cpack` makes a Debian package and a tarball that works wherever it is unpacked.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME runnel)
set(CPACK_PACKAGE_FILE_NAME runnel-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Runnel developers" CACHE STRING "The maintainer that the Debian package names")
set(CPACK_PACKAGE_DESCRIPTION
    "Runnel provides libtensorflow.so.2, which loads, runs and trains TensorFlow\ngraphs and SavedModels, and the runnel command.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
