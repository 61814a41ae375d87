// Touches 4 MiB of managed memory from a kernel, twice. With an argument it prefetches first.

__global__ void increment(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main(int count, char**) {
  const int words = 1 << 20;
  int* data;
  cudaMallocManaged(&data, words * sizeof(int));
  for (int i = 0; i < words; i++) data[i] = i;
  if (count > 1) cudaMemPrefetchAsync(data, words * sizeof(int), {cudaMemLocationTypeDevice, 0}, 0);
  for (int turn = 0; turn < 2; turn++) increment<<<words / 256, 256>>>(data);
  return cudaDeviceSynchronize() != cudaSuccess || data[7] != 9;
}
