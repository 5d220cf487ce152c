runnel_test(elementwise EACH_TARGET)
