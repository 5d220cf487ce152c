runnel_client_test(reliability)
target_compile_definitions(reliability_test PRIVATE RUNNEL_SANITIZED=${is_sanitized})
