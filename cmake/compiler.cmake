# Language settings, the flags that the same-bits contract needs, and helpers shared by all targets.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed layout, so the core finds its plug-ins in both.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Hot loops are vectorised by hand, so -O3 would only add size and build time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(RUNNEL_HOST_FLAGS
    -ffp-contract=off -fno-fast-math -fno-math-errno -ffunction-sections -fdata-sections
    -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
if(RUNNEL_WERROR)
  list(APPEND RUNNEL_HOST_FLAGS -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${RUNNEL_HOST_FLAGS}>")
# GCC 12 warns about std::string's own concatenation (its bug 105329).
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>")
# Nothing calls into libhwy.so, which measures the timer when it is loaded.
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

if(RUNNEL_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${RUNNEL_SANITIZE};-fno-sanitize-recover=all;-g1>")
  set(RUNNEL_SANITIZER_LINK_FLAGS -fsanitize=${RUNNEL_SANITIZE})
  if(CMAKE_C_COMPILER_ID MATCHES Clang)
    # Clang puts the run-time library in the program, and a C program would lack the part that Runnel needs.
    list(APPEND RUNNEL_SANITIZER_LINK_FLAGS -fsanitize-link-c++-runtime -lstdc++)
    # GCC defines these itself.
    foreach(kind IN ITEMS ADDRESS THREAD)
      string(TOLOWER ${kind} name)
      if(RUNNEL_SANITIZE MATCHES ${name})
        add_compile_definitions(__SANITIZE_${kind}__)
      endif()
    endforeach()
  endif()
  add_link_options(${RUNNEL_SANITIZER_LINK_FLAGS})
endif()

# Sets `variable` to the sources in and below a directory.
function(runnel_sources variable directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cc)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Parsing the standard headers is half of the work in most files. Further headers may follow, but none of ours: the
# compiler reports no warning in a precompiled one. CMAKE_DISABLE_PRECOMPILE_HEADERS turns this off.
function(runnel_precompile target)
  set(headers algorithm array atomic charconv cmath complex cstring functional map memory mutex optional set span
              sstream string unordered_map variant vector ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

# A static library of the sources in src/<directory>, named after its last part. It links the layers that
# src/layers.cmake gives it, and the targets that follow.
function(runnel_layer directory)
  cmake_path(GET directory FILENAME name)
  runnel_sources(sources ${PROJECT_SOURCE_DIR}/src/${directory})
  add_library(runnel_${name} STATIC ${sources})
  target_include_directories(runnel_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(runnel_${name} PUBLIC ${ARGN})
  foreach(layer IN LISTS uses_${directory})
    if(TARGET runnel_${layer})
      target_link_libraries(runnel_${name} PUBLIC runnel_${layer})
    endif()
  endforeach()
  # A precompiled header has its own cost, which only a layer with many files earns back.
  list(LENGTH sources count)
  if(count GREATER 8)
    runnel_precompile(runnel_${name})
  endif()
endfunction()

# A shared object in lib/runnel. It exports the plug-in entry point alone, unless EXPORTS names a version script.
function(runnel_plugin target)
  cmake_parse_arguments(arg "" EXPORTS "" EXPORTS ${PROJECT_SOURCE_DIR}/src/backend/plugin.map ${ARGN})
  add_library(${target} MODULE ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE runnel_common)
  target_link_options(${target} PRIVATE LINKER:--version-script=${arg_EXPORTS})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/runnel)
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/runnel)
endfunction()
