runnel_test(training EACH_TARGET)
