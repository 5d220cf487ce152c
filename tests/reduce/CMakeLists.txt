runnel_test(reduce EACH_TARGET)
