runnel_test(array)
