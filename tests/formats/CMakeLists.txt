runnel_test(formats)
