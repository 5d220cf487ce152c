# A program of its own, because it replaces the allocators. ThreadSanitizer does not allow that.
if(RUNNEL_SANITIZE MATCHES thread)
  return()
endif()
runnel_client_test(allocation)
target_compile_definitions(allocation_test PRIVATE CPU_PLUGIN_PATH="$<TARGET_FILE:runnel_cpu>")
target_link_libraries(allocation_test PRIVATE ${CMAKE_DL_LIBS})
