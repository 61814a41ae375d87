// nvcc: -lcublas
#include <cublas_v2.h>

#include "twins.h"

constexpr int kElements = 64;
const float kOne = 1;
const float kZero = 0;

cublasHandle_t new_handle() {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  return handle;
}

TWINS(product_adds_to_unwritten) {
  nothing<<<1, 1>>>();
  const int n = 8;
  const float* a = counting<float>(n * n);
  float* c = unwritten<float>(n);
  const float* beta = kBug ? &kOne : &kZero;
  const auto handle = new_handle();
  cublasSgemv(handle, CUBLAS_OP_N, n, n, &kOne, a, n, a, 1, beta, c, 1);  // finds uninit
}

TWINS(vector_is_too_short) {
  nothing<<<1, 1>>>();
  const float* x = counting<float>(kElements);
  float* y = zeros<float>(kBug ? kElements - 1 : kElements);
  cublasSaxpy(new_handle(), kElements, &kOne, x, 1, y, 1);  // finds oob
}

__global__ void produce(float* data) {
  data[threadIdx.x] = 1;  // finds race
}
TWINS(handle_on_another_stream) {
  float* data = zeros<float>(kElements);
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  const auto handle = new_handle();
  if (!kBug) cublasSetStream(handle, stream);
  produce<<<1, kElements, 0, stream>>>(data);
  cublasSscal(handle, kElements, &kOne, data, 1);  // finds race
}
