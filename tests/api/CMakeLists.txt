# Unlike the other suites, this one links the shared library alone, as a client does.
runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(api_test ${sources})
target_link_libraries(api_test PRIVATE Runnel::tensorflow GTest::gtest_main Threads::Threads)
add_dependencies(api_test runnel_cpu)
gtest_discover_tests(api_test TEST_PREFIX api. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
