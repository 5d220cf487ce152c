# Links the shared library alone, as a client does.
runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(reliability_test ${sources})
target_include_directories(reliability_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(reliability_test PRIVATE Runnel::tensorflow GTest::gtest_main Threads::Threads)
add_dependencies(reliability_test runnel_cpu)
gtest_discover_tests(reliability_test TEST_PREFIX reliability. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
