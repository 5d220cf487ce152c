runnel_test(signal EACH_TARGET)
