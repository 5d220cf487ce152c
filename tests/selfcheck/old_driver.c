/* Stands in for the NVIDIA driver of CUDA 11.0, which is too old for any runtime that Runnel builds with. */
int cuDriverGetVersion(int* version) {
  *version = 11000;
  return 0;
}
