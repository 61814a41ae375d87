// Image filters: Sobel edges and a 3x3 median on bytes.
#define NAME "sobel"
#include "../reference/common.h"

__host__ __device__ int pixel(const uint8_t* image, int size, int x, int y) {
  return image[min(max(y, 0), size - 1) * size + min(max(x, 0), size - 1)];
}

__host__ __device__ int edge(const uint8_t* image, int size, int x, int y) {
  int gx = 0, gy = 0;
  for (int d = -1; d <= 1; d++) {
    gx += (d ? 1 : 2) * (pixel(image, size, x + 1, y + d) - pixel(image, size, x - 1, y + d));
    gy += (d ? 1 : 2) * (pixel(image, size, x + d, y + 1) - pixel(image, size, x + d, y - 1));
  }
  return min(abs(gx) + abs(gy), 255);
}

__host__ __device__ int median(const uint8_t* image, int size, int x, int y) {
  int v[9];
  for (int i = 0; i < 9; i++) v[i] = pixel(image, size, x + i % 3 - 1, y + i / 3 - 1);
  for (int i = 0; i < 5; i++) {
    for (int j = i + 1; j < 9; j++) {
      const int low = min(v[i], v[j]);
      v[j] = max(v[i], v[j]);
      v[i] = low;
    }
  }
  return v[4];
}

__global__ void sobel_edges(const uint8_t* in, uint8_t* out, int size) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  out[y * size + x] = edge(in, size, x, y);
}

__global__ void median_filter(const uint8_t* in, uint8_t* out, int size) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  out[y * size + x] = median(in, size, x, y);
}

int main() {
  const int size = 1536, n = size * size;
  const auto values = Rng().ints(n, 0, 256);
  const std::vector<uint8_t> image(values.begin(), values.end());
  uint8_t *dImage = upload(image), *dOut = deviceAlloc<uint8_t>(2 * n);
  const dim3 grid(size / 16, size / 16), block(16, 16);
  sobel_edges<<<grid, block>>>(dImage, dOut, size);
  median_filter<<<grid, block>>>(dImage, dOut + n, size);
  const auto got = download(dOut, 2 * n);
  for (int i = 0; i < n; i += 13) {
    expectEqual("edge", i, got[i], edge(image.data(), size, i % size, i / size));
    expectEqual("median", i, got[n + i], median(image.data(), size, i % size, i / size));
  }
  return pass();
}
