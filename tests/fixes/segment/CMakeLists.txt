runnel_test(segment_fix EACH_TARGET LABELS fixes determinism)
