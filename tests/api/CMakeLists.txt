runnel_client_test(api)
