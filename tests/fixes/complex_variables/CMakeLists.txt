runnel_test(complex_variables_fix LABELS fixes)
