/* With no GPU to load them on, cuDNN only compiles its kernels. */
int cuDeviceGetCount(int* count) {
  *count = 0;
  return 0;
}
