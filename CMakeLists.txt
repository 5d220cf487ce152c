cmake_minimum_required(VERSION 3.25)
project(Runnel VERSION 0.1.0 DESCRIPTION "A reproducible implementation of the TensorFlow C API" LANGUAGES C CXX)

# The release of libtensorflow whose C API Runnel implements.
set(RUNNEL_API_LEVEL 2.19.1)

set(RUNNEL_CUDA AUTO CACHE STRING "Build the CUDA plug-in: AUTO, ON or OFF")
set_property(CACHE RUNNEL_CUDA PROPERTY STRINGS AUTO ON OFF)
option(RUNNEL_WERROR "Treat compiler warnings as errors" OFF)
option(RUNNEL_BENCHMARKS "Build the kernel benchmarks; needs Google Benchmark" OFF)
set(RUNNEL_SANITIZE "" CACHE STRING "The list for -fsanitize; see CMakePresets.json")
option(BUILD_TESTING "Build the test suite" ON)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/install_dirs.cmake)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(src)
include(cmake/install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/archives.cmake)
endif()

if(RUNNEL_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(examples)
