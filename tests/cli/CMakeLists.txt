# Runs the built command, as a user does.
add_executable(cli_test cli_test.cc)
target_link_libraries(cli_test PRIVATE GTest::gtest_main)
add_dependencies(cli_test runnel)
gtest_discover_tests(cli_test TEST_PREFIX cli. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
