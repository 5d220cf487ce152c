# A program of its own, because it replaces the allocators. ThreadSanitizer does not allow that.
if(RUNNEL_SANITIZE MATCHES thread)
  return()
endif()
runnel_client_test(allocation)
