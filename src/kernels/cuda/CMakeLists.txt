# The CUDA plug-in. It links the runtime statically, so a driver is all that it needs where it runs.
if(NOT RUNNEL_CUDA)
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  if(NOT RUNNEL_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "RUNNEL_CUDA is ${RUNNEL_CUDA}, but no working nvcc was found. Set CMAKE_CUDA_COMPILER.")
  endif()
  message(STATUS "No nvcc: building without the CUDA plug-in")
  return()
endif()

# Machine code for the common generations, and PTX that the driver compiles once for any later one.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(architectures 75-real 80-real 90)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  if(known MATCHES sm_120)
    list(APPEND architectures 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "CUDA architectures")
endif()
enable_language(CUDA)

if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  set(found "${CMAKE_CUDA_COMPILER_ID} ${CMAKE_CUDA_COMPILER_VERSION}")
  if(NOT RUNNEL_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "The CUDA plug-in needs nvcc 12 or later, but found ${found}")
  endif()
  message(STATUS "Building without the CUDA plug-in, which needs nvcc 12 or later: found ${found}")
  return()
endif()

# CMake learnt nvcc's flag for C++20 in 3.25.2.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc *.cu)
set(hopper_source ${CMAKE_CURRENT_SOURCE_DIR}/products/hopper/streamed_tiles.cu)
set(common_sources ${sources})
list(REMOVE_ITEM common_sources ${hopper_source})
list(FILTER common_sources EXCLUDE REGEX "\\.ptx\\.cu$")
runnel_plugin(runnel_cuda ${common_sources})

# Hopper's own instructions need a target that no other card runs.
add_library(runnel_cuda_hopper OBJECT ${hopper_source})
set_target_properties(runnel_cuda_hopper PROPERTIES CUDA_ARCHITECTURES 90a POSITION_INDEPENDENT_CODE ON)
target_link_libraries(runnel_cuda_hopper PRIVATE runnel_common)

# Kernels that the driver compiles at run time are put together from this PTX.
function(embed_ptx name architecture)
  set(target runnel_cuda_${name})
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  add_library(${target} OBJECT compiled/${name}.ptx.cu)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES ${architecture}-virtual CUDA_PTX_COMPILATION ON)
  target_link_libraries(${target} PRIVATE runnel_common)
  add_custom_command(OUTPUT ${ptx} COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:${target}> ${ptx}
                     DEPENDS ${target} $<TARGET_OBJECTS:${target}> VERBATIM)
  set_property(SOURCE compiled/embedded_ptx.cc APPEND PROPERTY OBJECT_DEPENDS ${ptx})
endfunction()
embed_ptx(functions 75)
embed_ptx(attention 80)
set_property(SOURCE compiled/embedded_ptx.cc PROPERTY COMPILE_DEFINITIONS RUNNEL_PTX_DIRECTORY="${CMAKE_CURRENT_BINARY_DIR}")

set(targets runnel_cuda runnel_cuda_hopper runnel_cuda_functions runnel_cuda_attention)
target_link_libraries(runnel_cuda PRIVATE runnel_cuda_hopper ${CMAKE_DL_LIBS})
set_target_properties(${targets} PROPERTIES
  CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON CUDA_EXTENSIONS OFF CUDA_RUNTIME_LIBRARY Static
  CUDA_VISIBILITY_PRESET hidden)
target_include_directories(runnel_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

# The first four keep the CPU's bits: no contraction, subnormals kept, and correctly rounded quotients and roots.
set(flags --fmad=false --ftz=false --prec-div=true --prec-sqrt=true --expt-relaxed-constexpr -Xfatbin=-compress-all)
list(JOIN RUNNEL_HOST_FLAGS "," host_flags)
list(APPEND flags -Xcompiler=${host_flags})
if(RUNNEL_WERROR)
  list(APPEND flags --Werror=all-warnings)
endif()
foreach(target IN LISTS targets)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
endforeach()

# The same bytes from every build. Left alone, nvcc names its temporary files after its process, and anonymous
# namespaces after the source's absolute path and a random number. No documented option replaces that path.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS --objdir-as-tempdir --frandom-seed=${name}
                 -Xcudafe=--orig_src_path_name=${name} -Xcicc=--orig_src_path_name,${name})
  endforeach()
endif()
