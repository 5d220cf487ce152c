runnel_test(core)
