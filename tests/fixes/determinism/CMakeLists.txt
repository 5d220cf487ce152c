runnel_test(determinism_setting LABELS fixes determinism)
