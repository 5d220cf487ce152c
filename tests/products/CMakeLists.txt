runnel_test(products EACH_TARGET)
