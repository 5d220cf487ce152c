# The package `runnel`. The build tree has it under python/, ready to import.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
# This also compiles nanobind's own sources, whose warnings are not ours to mend.
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS)
nanobind_add_module(runnel_python ${abi} NB_DOMAIN runnel native/arrays.cc native/module.cc native/session.cc)
target_compile_options(runnel_python PRIVATE ${RUNNEL_HOST_FLAGS} $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
target_include_directories(runnel_python SYSTEM PRIVATE ${NB_DIR}/include)
# The interpreter ends a thread by unwinding it with libgcc_s, which cannot work with a static copy.
target_link_libraries(runnel_python PRIVATE Runnel::tensorflow Python::NumPy gcc_s process_allocator)
add_dependencies(runnel_python runnel_cpu)

set(package ${CMAKE_CURRENT_BINARY_DIR}/runnel)
set_target_properties(runnel_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} runnel/*.py runnel/*.pyi runnel/py.typed)
list(REMOVE_ITEM files runnel/__main__.py)
foreach(file IN LISTS files)
  configure_file(${file} ${file} COPYONLY)
endforeach()

if(SKBUILD)
  set(destination .)
  set(to_lib lib)
else()
  set(RUNNEL_PYTHON_DIR lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages
      CACHE STRING "Where the Python package goes, under the prefix")
  set(destination ${RUNNEL_PYTHON_DIR}/runnel)
  file(RELATIVE_PATH to_lib "${CMAKE_INSTALL_PREFIX}/${destination}" "${CMAKE_INSTALL_FULL_LIBDIR}")
endif()
set_property(TARGET runnel_python APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_lib}")
install(TARGETS runnel_python LIBRARY DESTINATION ${destination})
install(FILES ${files} DESTINATION ${destination})
