// cuBLASLt refuses settings that it would otherwise have to ignore, and batches that disagree.
// nvcc: -lcublasLt
// expect: run
#include <cublasLt.h>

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

static Product floats() { return {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_32F}; }
static void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name, int value) {
  cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof value);
}

int main() {
  float *ones = filled(1024, 1.0F), *result = filled(1024, 0.0F);
  Product transposed_c = floats();
  transposed_c.set(CUBLASLT_MATMUL_DESC_TRANSC, CUBLAS_OP_T);
  EXPECT(transposed_c.run(1, ones, result), CUBLAS_STATUS_NOT_SUPPORTED);

  Product lower_half = floats();
  lower_half.set(CUBLASLT_MATMUL_DESC_FILL_MODE, CUBLAS_FILL_MODE_LOWER);
  EXPECT(lower_half.run(1, ones, result), CUBLAS_STATUS_NOT_SUPPORTED);

  Product bias_by_rows = floats();
  for (auto layout : {bias_by_rows.a, bias_by_rows.b, bias_by_rows.d})
    set(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
  bias_by_rows.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  bias_by_rows.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, ones);
  EXPECT(bias_by_rows.run(1, ones, result), CUBLAS_STATUS_NOT_SUPPORTED);

  Product uneven_batch = floats();
  for (auto layout : {uneven_batch.a, uneven_batch.b})
    set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);
  EXPECT(uneven_batch.run(1, ones, result), CUBLAS_STATUS_INVALID_VALUE);

  Product float_bias(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  float_bias.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  float_bias.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, ones);
  float_bias.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, CUDA_R_32F);
  EXPECT(float_bias.run(1, ones, result), CUBLAS_STATUS_INVALID_VALUE);

  Product half_scale(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_16F);
  EXPECT(half_scale.run(1, ones, result), CUBLAS_STATUS_INVALID_VALUE);

  Product no_bias = floats();
  no_bias.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  EXPECT(no_bias.run(1, ones, result), CUBLAS_STATUS_INVALID_VALUE);
  return verdict();
}
