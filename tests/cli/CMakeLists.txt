add_library(skewed_library MODULE skewed_library.c)
target_link_libraries(skewed_library PRIVATE Runnel::tensorflow ${CMAKE_DL_LIBS})

runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(cli_test ${sources})
target_link_libraries(cli_test PRIVATE runnel_cli_data GTest::gtest_main)
add_dependencies(cli_test runnel skewed_library faulty_plugin)
set_property(SOURCE inspect_test.cc PROPERTY COMPILE_DEFINITIONS "C_COMMAND=\"${CMAKE_C_COMPILER} ${CMAKE_C_FLAGS}\"")
gtest_discover_tests(cli_test TEST_PREFIX cli. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
