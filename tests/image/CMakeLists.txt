runnel_test(image EACH_TARGET)
