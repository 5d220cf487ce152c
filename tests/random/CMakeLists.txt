runnel_test(random EACH_TARGET)
