runnel_test(text)
