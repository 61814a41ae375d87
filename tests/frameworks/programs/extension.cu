#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

__global__ void cube_kernel(const float* x, float* y, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] * x[i] * x[i];
}

at::Tensor cube(const at::Tensor& x) {
  at::Tensor y = at::empty_like(x);
  cube_kernel<<<(x.numel() + 127) / 128, 128>>>(x.data_ptr<float>(), y.data_ptr<float>(),
                                                x.numel());
  return y;
}

TORCH_LIBRARY(example, library) { library.def("cube", cube); }
