runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(tensorflow SHARED ${sources})
add_library(Runnel::tensorflow ALIAS tensorflow)
target_include_directories(tensorflow PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tensorflow PRIVATE runnel_session)
runnel_precompile(tensorflow)
set_property(SOURCE extensions.cc PROPERTY COMPILE_DEFINITIONS
             RUNNEL_VERSION="${PROJECT_VERSION}" RUNNEL_API_LEVEL="${RUNNEL_API_LEVEL}")
# The plug-ins stay loaded and point back into the core, so the core must stay too.
target_link_options(tensorflow PRIVATE LINKER:-z,nodelete)
# The process may hold TensorFlow too, whose functions must not answer the calls between ours.
target_link_options(tensorflow PRIVATE LINKER:-Bsymbolic-functions)

add_library(tensorflow_framework SHARED framework_shim.c)
target_link_libraries(tensorflow_framework PRIVATE tensorflow)
target_link_options(tensorflow_framework PRIVATE LINKER:--no-as-needed)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(library IN ITEMS tensorflow tensorflow_framework)
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${library} PROPERTIES SOVERSION 2 LINK_DEPENDS ${exports})
endforeach()
