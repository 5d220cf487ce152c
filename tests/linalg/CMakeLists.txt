runnel_test(linalg)
