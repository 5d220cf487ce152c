runnel_test(devices LABELS determinism)
