// The ReLU epilogue passes a NaN on, and does not turn it into zero.
// nvcc: -lcublasLt
// expect: run
#include <cublasLt.h>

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

struct Product {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, d;
  Product(cudaDataType in, cudaDataType out, cublasComputeType_t compute, cudaDataType scale) {
    cublasLtMatmulDescCreate(&operation, compute, scale);
    cublasLtMatrixLayoutCreate(&a, in, 16, 16, 16);
    cublasLtMatrixLayoutCreate(&b, in, 16, 16, 16);
    cublasLtMatrixLayoutCreate(&d, out, 16, 16, 16);
  }
  template <class Value>
  int set(cublasLtMatmulDescAttributes_t name, Value value) {
    return cublasLtMatmulDescSetAttribute(operation, name, &value, sizeof value);
  }
  int run(float alpha, const void* factor, void* result) {
    cublasLtHandle_t handle;
    cublasLtCreate(&handle);
    const float beta = 0;
    const int status = cublasLtMatmul(handle, operation, &alpha, factor, a, factor, b, &beta,
                                      result, d, result, d, nullptr, nullptr, 0, 0);
    cudaDeviceSynchronize();
    return status;
  }
};

template <class Number>
static Number* filled(size_t count, Number value) {
  Number* numbers;
  cudaMallocManaged(&numbers, count * sizeof value);
  for (size_t i = 0; i < count; ++i) numbers[i] = value;
  return numbers;
}

int main() {
  Product product(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU);
  float* result = filled(256, 1.0F);
  EXPECT(product.run(1, filled(256, NAN), result), CUBLAS_STATUS_SUCCESS);
  EXPECT(std::isnan(result[0]), true);
  return verdict();
}
