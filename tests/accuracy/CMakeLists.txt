runnel_test(accuracy EACH_TARGET)
