# Protobuf ends a process in which a message's name is registered twice, so Runnel must not register TensorFlow's.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/graph.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/graph.pb.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/graph.proto
  DEPENDS graph.proto
  VERBATIM)
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w)

add_executable(protobuf_host_test protobuf_host_test.cc ${generated})
target_include_directories(protobuf_host_test SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(protobuf_host_test PRIVATE Runnel::tensorflow protobuf::libprotobuf GTest::gtest_main)
# Its classes are exported, as a shared library's would be.
set_target_properties(protobuf_host_test PROPERTIES CXX_VISIBILITY_PRESET default ENABLE_EXPORTS ON)
add_dependencies(protobuf_host_test runnel_cpu)
gtest_discover_tests(protobuf_host_test TEST_PREFIX protobuf_host. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
