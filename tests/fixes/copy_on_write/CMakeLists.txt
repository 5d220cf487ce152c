runnel_test(copy_on_write_fix LABELS fixes)
