// With its optimiser turned off ptxas does not fuse, so a product is rounded before it is added.
// nvcc: -arch=sm_90 -Xptxas -O0
// expect: run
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

__global__ void work(float* v) {
  float product;
  asm volatile("mul.f32 %0, %1, %1;" : "=f"(product) : "f"(v[0]));
  asm volatile("add.f32 %0, %1, %2;" : "=f"(v[2]) : "f"(product), "f"(v[1]));
}

int main() {
  float* v;
  cudaMallocManaged(&v, 12);
  v[0] = 1 + 0x1p-13F;
  v[1] = -(1 + 0x1p-12F);
  work<<<1, 1>>>(v);
  cudaDeviceSynchronize();
  EXPECT(v[2], 0);
  return verdict();
}
