/* libtensorflow_framework.so.2 has no code. Programs that were linked against TensorFlow's need the file and its symbol
 * version to exist; the loader then finds their symbols in libtensorflow.so.2, which this library brings in. */
typedef int IsoCForbidsAnEmptyFile;
