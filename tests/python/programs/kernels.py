"""A few kernels through CuPy, which compiles them in a moment."""

import cupy

MODULE = cupy.RawModule(
    code="""
extern "C" __global__ void reverse(int* data, int waits) {
  __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  if (waits) __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];
}
extern "C" __global__ void store(int* data, long long at) { data[at] = 1; }
extern "C" __global__ void spin(int* data, int turns) {
  for (int turn = 0; turn < turns; turn++) atomicAdd(data + threadIdx.x, 1);
}
extern "C" __global__ void give_up() { __trap(); }
""",
    options=("-lineinfo",),
)


def numbers():
    return cupy.asarray(range(64), dtype=cupy.int32)


def launch(name, *arguments):
    MODULE.get_function(name)((1,), (64,), arguments)
    cupy.cuda.runtime.deviceSynchronize()
