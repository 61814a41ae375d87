// cuBLAS: every function, its modes, special values and bad arguments.
// nvcc: -lcublas

#include "blas.h"

cublasHandle_t handle;

void settings() {
  SHOW(cublasCreate(nullptr));
  CHECK(cublasCreate(&handle));
  int value = 0;
  cublasMath_t math{};
  cublasAtomicsMode_t atomics{};
  cublasPointerMode_t pointers{};
  cudaStream_t stream = nullptr;
  SHOW_EACH(cublasSetMathMode(handle, cublasMath_t(x)), -1, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 32,
            19);
  SHOW_WITH(cublasGetMathMode(handle, &math), math);
  SHOW_EACH(cublasSetAtomicsMode(handle, cublasAtomicsMode_t(x)), 2, 1);
  SHOW_WITH(cublasGetAtomicsMode(handle, &atomics), atomics);
  SHOW_WITH(cublasGetPointerMode(handle, &pointers), pointers);
  SHOW_EACH(cublasSetSmCountTarget(handle, x), -1, 133, 132);
  SHOW_WITH(cublasGetSmCountTarget(handle, &value), value);
  char* workspace = device_bytes(kMiB);
  SHOW_EACH(cublasSetWorkspace(handle, workspace + x, 4096), 0, 4, 16, 128, 256);
  SHOW_EACH(cublasSetWorkspace(handle, nullptr, x), 0, 4096);
  SHOW(cublasSetStream(handle, cudaStreamPerThread));
  SHOW_WITH(cublasGetStream(handle, &stream), stream == cudaStreamPerThread);
  SHOW(cublasSetStream(nullptr, nullptr));
  SHOW_WITH(cublasGetVersion(handle, &value), value / 10000);
  SHOW(cublasGetVersion(nullptr, &value));
  SHOW_WITH(cublasGetProperty(MAJOR_VERSION, &value), value);
  SHOW(cublasGetProperty(libraryPropertyType(3), &value));
  SHOW(cublasGetCudartVersion() / 1000);
  SHOW(cublasLoggerConfigure(0, 0, 0, nullptr));
  for (const int status : {8, 11, 14, 16, 99}) {
    printf("%s: %s\n", cublasGetStatusName(cublasStatus_t(status)),
           cublasGetStatusString(cublasStatus_t(status)));
  }
  SHOW(cublasDestroy(handle));
  SHOW(cublasDestroy(nullptr));
}

void copies() {
  const float from[] = {1, 2, 3, 4, 5, 6};
  float back[6] = {};
  float* to = filled<float>(8, 0);
  SHOW_LEFT(cublasSetVector(3, 4, from, 2, to, 1), to, 8);
  SHOW_LEFT(cublasSetVectorAsync(3, 4, from, 1, to + 1, 3, nullptr), to, 8);
  SHOW_LEFT(cublasSetMatrix(2, 2, 4, from, 3, to, 4), to, 8);
  SHOW_LEFT(cublasSetMatrixAsync(1, 2, 4, from, 2, to + 2, 4, nullptr), to, 8);
  SHOW_WITH(cublasGetVector(2, 4, to, 4, back, 1), back[1]);
  SHOW_WITH(cublasGetVectorAsync(6, 4, to, 1, back, 1, nullptr), back[5]);
  SHOW_WITH(cublasGetMatrix(2, 2, 4, to, 4, back, 2), back[3]);
  SHOW_WITH(cublasGetMatrixAsync(1, 2, 4, to, 6, back, 1, nullptr), back[1]);
  SHOW_EACH(cublasSetVector(x, 4, from, 1, to, 1), -1, 0, 9);
  SHOW_EACH(cublasSetVector(1, x, from, 1, to, 1), -1, 0);
  SHOW_EACH(cublasSetVector(2, 4, from, x, to, 1), -1, 0);
  SHOW_EACH(cublasSetMatrix(2, x, 4, from, 1, to, 2), 0, 1, 2);
  SHOW(cublasSetVector(2, 4, from, 1, back, 1));
  SHOW(cublasGetVector(2, 4, from, 1, back, 1));
}

#define VECTORS(T, X, i)                                                                    \
  {                                                                                         \
    const T two = 2;                                                                        \
    T result = 0;                                                                           \
    int place = 0;                                                                          \
    T* a = counting<T>(16);                                                                 \
    T* b = counting<T>(16, 3);                                                              \
    T* c = counting<T>(16, 5);                                                              \
    SHOW_LEFT(cublas##X##axpy(handle, 3, &two, a, 2, b, -1), b, 4);                         \
    SHOW_LEFT(cublas##X##axpy(handle, 3, &two, a, 0, b, 1), b, 4);                          \
    SHOW_LEFT(cublas##X##scal(handle, 2, &two, b, 2), b, 4);                                \
    SHOW_LEFT(cublas##X##scal(handle, 2, &two, b, -1), b, 4);                               \
    SHOW_LEFT(cublas##X##copy(handle, 3, a, -1, b, 1), b, 4);                               \
    SHOW_LEFT(cublas##X##swap(handle, 2, c, 1, b, 2), b, 4);                                \
    SHOW_WITH(cublas##X##dot(handle, 5, a, 1, b, -1, &result), result);                     \
    SHOW_WITH(cublas##X##nrm2(handle, 4, filled<T>(4, 3), 1, &result), std::round(result)); \
    SHOW_WITH(cublas##X##asum(handle, 7, a, 1, &result), result);                           \
    SHOW_WITH(cublas##X##asum(handle, 7, a, -1, &result), result);                          \
    SHOW_WITH(cublasI##i##amax(handle, 14, a, 1, &place), place);                           \
    SHOW_WITH(cublasI##i##amin(handle, 14, a, 1, &place), place);                           \
    SHOW_WITH(cublasI##i##amin(handle, 0, a, 1, &place), place);                            \
    SHOW_LEFT(cublas##X##gemv(handle, kT, 2, 3, &two, a, 2, b, 1, &two, c, 1), c, 4);       \
    SHOW_LEFT(cublas##X##gemv(handle, kN, 2, 0, &two, a, 2, b, 1, &two, c, 1), c, 4);       \
    SHOW_LEFT(cublas##X##ger(handle, 2, 2, &two, a, -1, b, 2, c, 2), c, 4);                 \
    SHOW_LEFT(cublas##X##geam(handle, kT, kN, 2, 2, &two, a, 2, &two, c, 2, c, 2), c, 4);   \
    SHOW(cublas##X##geam(handle, kN, kT, 2, 2, &two, a, 2, &two, c, 2, c, 2));              \
    SHOW(cublas##X##geam(handle, kN, kN, 2, 2, &two, c, 3, &two, a, 2, c, 2));              \
  }

#define PRODUCTS(T, X)                                                                             \
  {                                                                                                \
    const T two = 2;                                                                               \
    T* a = counting<T>(16);                                                                        \
    T* c = counting<T>(16, 5);                                                                     \
    SHOW_LEFT(cublas##X##gemm(handle, kN, CUBLAS_OP_C, 2, 2, 3, &two, a, 2, a, 2, &two, c, 2), c,  \
              4);                                                                                  \
    SHOW_LEFT(cublas##X##gemmStridedBatched(handle, kN, kN, 2, 1, 2, &two, a, 2, 4, a, 2, 0, &two, \
                                            c, 2, 2, 2),                                           \
              c, 4);                                                                               \
    SHOW_LEFT(cublas##X##gemmBatched(handle, kN, kN, 2, 1, 2, &two, upload<T*>({a, a + 8}), 2,     \
                                     upload<T*>({a, a}), 2, &two, upload<T*>({c + 8, c}), 2, 2),   \
              c, 4);                                                                               \
  }

void typed() {
  CHECK(cublasCreate(&handle));
  VECTORS(float, S, s);
  VECTORS(double, D, d);
  PRODUCTS(float, S);
  PRODUCTS(double, D);
  PRODUCTS(__half, H);
  const float two = 2;
  __half* a = counting<__half>(16);
  float* c = counting<float>(4);
  SHOW_LEFT(cublasSgemmEx(handle, kN, kN, 2, 2, 2, &two, a, CUDA_R_16F, 2, a, CUDA_R_16F, 2, &two,
                          c, CUDA_R_32F, 2),
            c, 4);
}

/// Prints the mixes of types that a call accepts, and each status that the others get.
template <int kCount>
void show_accepted(const char* name, int (*call)(const cudaDataType*)) {
  printf("%s:", name);
  bool seen[32] = {};
  for (int mix = 0; mix < std::pow(6, kCount); ++mix) {
    cudaDataType types[kCount];
    for (int i = 0, rest = mix; i < kCount; ++i, rest /= 6) types[i] = kRealTypes[rest % 6];
    const int status = call(types);
    if (status != 0 && !seen[status]) printf(" !%d", status);
    seen[status] = true;
    for (int i = 0; i < kCount && status == 0; ++i) printf("%c%d", i == 0 ? ' ' : ',', types[i]);
  }
  printf("\n");
}

char* zeros;
double scalar[2];
cublasComputeType_t compute;

void types() {
  CHECK(cublasCreate(&handle));
  zeros = filled<char>(16384, 0);
  static char* other = zeros + 8192;
  show_accepted<4>("axpy", [](const cudaDataType* t) -> int {
    return cublasAxpyEx(handle, 4, scalar, t[0], zeros, t[1], 1, other, t[2], 1, t[3]);
  });
  show_accepted<3>("scal", [](const cudaDataType* t) -> int {
    return cublasScalEx(handle, 4, scalar, t[0], zeros, t[1], 1, t[2]);
  });
  show_accepted<2>("copy", [](const cudaDataType* t) -> int {
    return cublasCopyEx(handle, 4, zeros, t[0], 1, other, t[1], 1);
  });
  show_accepted<2>("swap", [](const cudaDataType* t) -> int {
    return cublasSwapEx(handle, 4, zeros, t[0], 1, other, t[1], 1);
  });
  show_accepted<4>("dot", [](const cudaDataType* t) -> int {
    return cublasDotEx(handle, 4, zeros, t[0], 1, other, t[1], 1, scalar, t[2], t[3]);
  });
  show_accepted<3>("nrm2", [](const cudaDataType* t) -> int {
    return cublasNrm2Ex(handle, 4, zeros, t[0], 1, scalar, t[1], t[2]);
  });
  show_accepted<3>("asum", [](const cudaDataType* t) -> int {
    return cublasAsumEx(handle, 4, zeros, t[0], 1, scalar, t[1], t[2]);
  });
  for (const int number :
       {0, 1, 2, 10, 63, 64, 65, 66, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 99}) {
    compute = cublasComputeType_t(number);
    printf("%d ", number);
    show_accepted<3>("gemm", [](const cudaDataType* t) -> int {
      static const double one[] = {0x1.000003f803c01p0};  // Not zero, whatever its type.
      return cublasGemmEx(handle, kT, kN, 16, 16, 16, one, zeros, t[0], 16, zeros, t[1], 16, scalar,
                          other, t[2], 16, compute, CUBLAS_GEMM_DEFAULT);
    });
  }
}

void arguments() {
  CHECK(cublasCreate(&handle));
  const float one = 1;
  const int whole = 1;
  float* a = filled<float>(1024, 0);
  float* c = filled<float>(1024, 0);
  SHOW_EACH(cublasGemmEx(handle, kN, kN, 4, 4, 4, &one, a, CUDA_R_32F, 4, a, CUDA_R_32F, 4, &one, c,
                         CUDA_R_32F, 4, CUBLAS_COMPUTE_32F, cublasGemmAlgo_t(x)),
            -2, -1, 0, 23, 24, 98, 99, 115, 116, 999, 1000);
  const auto bytes = [&](cublasOperation_t left, cublasOperation_t right, int size, int leading,
                         int offset = 0) {
    return cublasGemmEx(handle, left, right, size, size, size, &whole,
                        reinterpret_cast<char*>(a) + offset, CUDA_R_8I, leading, a, CUDA_R_8I,
                        leading, &whole, c, CUDA_R_32I, size, CUBLAS_COMPUTE_32I,
                        CUBLAS_GEMM_DEFAULT);
  };
  SHOW_EACH(bytes(cublasOperation_t(x / 10), cublasOperation_t(x % 10), 16, 16), 0, 1, 10, 11);
  for (const auto& [left, right] : {std::pair(kN, kN), {kT, kN}, {kT, kT}}) {
    SHOW_EACH(cublasGemmEx(handle, left, right, x / 100, x / 10 % 10, x % 10, &whole, a, CUDA_R_8I,
                           8, a, CUDA_R_8I, 8, &whole, c, CUDA_R_32I, x / 100, CUBLAS_COMPUTE_32I,
                           CUBLAS_GEMM_DEFAULT),
              888, 388, 838, 883, 333);
  }
  SHOW_EACH(bytes(kT, kN, 4, x), 4, 5, 6);
  SHOW_EACH(bytes(kT, kN, 4, 4, x), 1, 4);
  SHOW(cublasSgemm(handle, kN, kN, 1, 1, 1, nullptr, a, 1, a, 1, &one, c, 1));
  SHOW(cublasSgemm(handle, kN, kN, 0, 1, 1, nullptr, a, 1, a, 1, nullptr, c, 1));
  SHOW(cublasSgemm(handle, kN, kN, 0, 1, 1, &one, a, 0, a, 1, &one, c, 1));
  SHOW(cublasSgemm(handle, kN, kN, 1, 1, 0, &one, a, 1, a, 0, &one, c, 1));
  SHOW(cublasSgemm(handle, cublasOperation_t(3), kN, 1, 1, 1, &one, a, 1, a, 1, &one, c, 1));
  SHOW(cublasSgemv(handle, kN, 1, 1, &one, a, 1, a, 1, &one, c, 0));
  SHOW(cublasSgemv(handle, kT, 2, 1, &one, a, 1, a, 1, &one, c, 1));
  SHOW(cublasSger(handle, 1, 1, &one, a, 0, a, 1, c, 1));
  SHOW(cublasSaxpy(handle, 0, nullptr, a, 1, c, 1));
  SHOW(cublasSaxpy(nullptr, 1, &one, a, 1, c, 1));
  SHOW(cudaDeviceSynchronize());
}

void special_values() {
  CHECK(cublasCreate(&handle));
  const float zero = 0;
  const float one = 1;
  const auto odd = [] { return upload<float>({NAN, INFINITY, -1, -0.0F}); };
  float* y = filled<float>(4, 5);
  float result = 0;
  int place = 0;
  SHOW_LEFT(cublasSaxpy(handle, 4, &zero, odd(), 1, y, 1), y, 4);
  SHOW_LEFT(cublasSger(handle, 4, 1, &zero, odd(), 1, odd(), 1, y, 4), y, 4);
  SHOW_LEFT(cublasSgemv(handle, kN, 4, 1, &zero, odd(), 4, odd(), 1, &one, y, 1), y, 4);
  SHOW_LEFT(cublasSgemm(handle, kN, kN, 4, 1, 1, &zero, odd(), 4, odd(), 1, &one, y, 4), y, 4);
  SHOW_LEFT(cublasSgeam(handle, kN, kN, 4, 1, &one, odd(), 4, &zero, odd(), 4, y, 4), y, 4);
  SHOW_LEFT(cublasSscal(handle, 4, &zero, y = odd(), 1), y, 4);
  const std::vector<float> lists[] = {{NAN, 1, 3, 2},
                                      {1, NAN, 3, 0.5},
                                      {2, 1, 3, NAN},
                                      {NAN, NAN, NAN, NAN},
                                      {NAN, 0, 0, INFINITY}};
  SHOW_EACH((cublasIsamax(handle, 4, upload(lists[x]), 1, &place), place), 0, 1, 2, 3, 4);
  SHOW_EACH((cublasIsamin(handle, 4, upload(lists[x]), 1, &place), place), 0, 1, 2, 3, 4);
  SHOW_WITH(cublasSnrm2(handle, 4, filled<float>(4, 0x1p100), 1, &result),
            std::round(result / 0x1p91F));
  SHOW_WITH(cublasSnrm2(handle, 4, filled<float>(4, 0x1p-100), 1, &result),
            std::round(result / 0x1p-109F));
  SHOW_WITH(cublasSdot(handle, 2, upload<float>({0x1p100, 0x1p100}), 1,
                       upload<float>({0x1p100, -0x1p100}), 1, &result),
            std::isfinite(result));
  const float near_one = 1 + 0x1p-12F;
  y = filled<float>(1, -1);
  SHOW_LEFT(cublasSaxpy(handle, 1, &near_one, filled<float>(1, near_one), 1, y, 1), y, 1);
  unsigned* bits = upload<unsigned>({0x7f800001, 0});
  CHECK(cublasScopy(handle, 1, reinterpret_cast<float*>(bits), 1,
                    reinterpret_cast<float*>(bits + 1), 1));
  SHOW(download(bits, 2)[1]);
  const int factor = 1 << 20;
  int* sums = filled<int>(256, 3);
  SHOW_LEFT(cublasGemmEx(handle, kT, kN, 16, 16, 16, &factor, filled<int8_t>(256, 100), CUDA_R_8I,
                         16, filled<int8_t>(256, 100), CUDA_R_8I, 16, &factor, sums, CUDA_R_32I, 16,
                         CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
            sums, 1);
}

/// What becomes of 1 + fraction when it is multiplied by 1, in units of 2^-23 above 1.
int kept(double fraction, int m, int n, int k, cublasComputeType_t how = CUBLAS_COMPUTE_32F,
         cublasGemmAlgo_t algorithm = CUBLAS_GEMM_DEFAULT) {
  const float one = 1;
  const float zero = 0;
  std::vector<float> first(k * n);
  first[0] = 1;
  float* c = filled<float>(m * n, 0);
  CHECK(cublasGemmEx(handle, kN, kN, m, n, k, &one, filled<float>(m * k, 1 + fraction), CUDA_R_32F,
                     m, upload(first), CUDA_R_32F, k, &zero, c, CUDA_R_32F, m, how, algorithm));
  return (download(c, 1)[0] - 1) * 0x1p23;
}

void precision() {
  CHECK(cublasCreate(&handle));
  constexpr double kFine = 0x1p-8 + 0x1p-9 + 0x1p-11 + 0x1p-12;
  for (const int mode : {0, 1, 2, 3, 19}) {
    CHECK(cublasSetMathMode(handle, cublasMath_t(mode)));
    printf("mode %d: ", mode);
    SHOW_EACH(kept(kFine, 256, 256, 256, cublasComputeType_t(x)), 68, 69, 74, 75, 77, 78);
  }
  CHECK(cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH));
  SHOW(kept(kFine, 256, 256, 256, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
  CHECK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
  SHOW_EACH(kept(x * 0x1p-12, 256, 256, 256), 1, 2, 3, 6);
  SHOW_EACH(kept(kFine, x, x, x), 1, 2, 3, 4, 8, 16, 17, 32, 64, 127);
  SHOW_EACH(kept(kFine, x / 1000000, x / 1000 % 1000, x % 1000), 1256256, 256001256, 256256001,
            2256256);
  CHECK(cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH));

  const auto sum_in_halves = [](int k, double value, double factor) {
    const __half alpha = factor;
    const __half beta = 0;
    __half* c = filled<__half>(64 * 64, 0);
    CHECK(cublasHgemm(handle, kN, kN, 64, 64, k, &alpha, filled<__half>(64 * k, value), 64,
                      filled<__half>(64 * k, value), k, &beta, c, 64));
    show_values("sum in halves", c, 1);
  };
  sum_in_halves(4096, 8, 0x1p-10);
  sum_in_halves(16, 128, 0x1p-10);
  sum_in_halves(256, 1.001, 1);
  sum_in_halves(128, 0.3, 1);
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(settings), TOPIC(copies), TOPIC(typed), TOPIC(types),
                          TOPIC(arguments), TOPIC(special_values), TOPIC(precision)});
}
