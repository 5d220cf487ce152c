runnel_test(gradient_naming_fix LABELS fixes gradient-naming)
