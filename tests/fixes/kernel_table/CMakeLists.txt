runnel_test(kernel_table_fix LABELS fixes)
