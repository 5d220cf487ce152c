runnel_test(preprocessing)
