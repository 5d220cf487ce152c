runnel_test(pooling_fix EACH_TARGET LABELS fixes determinism)
