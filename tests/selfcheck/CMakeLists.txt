# Runs the built command, on its own plug-ins and on faulty ones.
add_library(faulty_plugin MODULE faulty_plugin.cc)
target_include_directories(faulty_plugin PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(faulty_plugin PRIVATE ${CMAKE_DL_LIBS})
add_library(old_driver MODULE old_driver.c)

add_executable(selfcheck_test selfcheck_test.cc)
target_link_libraries(selfcheck_test PRIVATE Runnel::tensorflow GTest::gtest_main)
add_dependencies(selfcheck_test runnel tensorflow_framework faulty_plugin old_driver)
gtest_discover_tests(selfcheck_test TEST_PREFIX selfcheck. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
