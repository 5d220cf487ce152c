runnel_test(properties)
