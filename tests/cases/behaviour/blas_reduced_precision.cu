// Sums in half precision overflow, and the TF32 mode drops the low bits of its inputs.
// nvcc: -lcublas
// expect: run
#include <cublas_v2.h>

#include <cmath>
#include <cstdio>

static int failures = 0;
static void expect(const char* what, double got, double wanted) {
  std::printf("%s = %.9g, expected %.9g\n", what, got, wanted);
  failures += !(got == wanted);
}
#define EXPECT(got, wanted) expect(#got, (got), (wanted))
static int verdict() {
  std::puts(failures == 0 ? "PASS" : "FAIL");
  return failures != 0;
}

template <class Number>
static Number* filled(size_t count, Number value) {
  Number* numbers;
  cudaMallocManaged(&numbers, count * sizeof value);
  for (size_t i = 0; i < count; ++i) numbers[i] = value;
  return numbers;
}

int main() {
  cublasHandle_t handle;
  cublasCreate(&handle);
  const __half *eights = filled<__half>(64 * 4096, 8), small = 1.0F / 1024, none = 0;
  __half* halves = filled<__half>(64 * 64, 0);
  cublasHgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 64, 64, 4096, &small, eights, 64, eights, 4096,
              &none, halves, 64);
  cudaDeviceSynchronize();
  EXPECT(float(halves[0]), INFINITY);

  const float *nearly_one = filled(65536, 1 + 0x1p-12F), one = 1, zero = 0;
  float* sums = filled(65536, 0.0F);
  cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH);
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 256, 256, 256, &one, nearly_one, 256, nearly_one,
              256, &zero, sums, 256);
  cudaDeviceSynchronize();
  EXPECT(sums[0], 256);
  return verdict();
}
