// cuBLASLt: its descriptors, and which of their settings a multiplication accepts.
// nvcc: -lcublasLt

#include "blas.h"

#define DESC(name) CUBLASLT_MATMUL_DESC_##name
#define LAYOUT(name) CUBLASLT_MATRIX_LAYOUT_##name

constexpr int kSumsGradient = (CUBLASLT_EPILOGUE_DGELU_BGRAD & ~CUBLASLT_EPILOGUE_DGELU) |
                              CUBLASLT_EPILOGUE_BGRADA | CUBLASLT_EPILOGUE_BGRADB;

cublasLtHandle_t handle;
char* memory;

void prepare() {
  CHECK(cublasLtCreate(&handle));
  memory = filled<char>(8 * kMiB, 0);
}

template <class Value>
int set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name, Value value) {
  return cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof value);
}

struct Product {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c, d;
  const float one = 1;
  const float zero = 0;
  const void* alpha = &one;
  const void* beta = &zero;
  void* left = memory;
  void* right = memory;
  void* addend = memory + kMiB;
  void* result = memory + kMiB;
  char* extra = memory + 2 * kMiB;
  char* workspace = memory + 4 * kMiB;

  explicit Product(cudaDataType in = CUDA_R_32F, cudaDataType out = CUDA_R_32F,
                   int compute = CUBLAS_COMPUTE_32F, cudaDataType scale = CUDA_R_32F,
                   int size = 16) {
    CHECK(cublasLtMatmulDescCreate(&operation, cublasComputeType_t(compute), scale));
    for (auto* layout : {&a, &b}) CHECK(cublasLtMatrixLayoutCreate(layout, in, size, size, size));
    for (auto* layout : {&c, &d}) CHECK(cublasLtMatrixLayoutCreate(layout, out, size, size, size));
  }

  template <class Value>
  int set(cublasLtMatmulDescAttributes_t name, Value value) {
    return cublasLtMatmulDescSetAttribute(operation, name, &value, sizeof value);
  }

  template <class Value>
  void set_all(cublasLtMatrixLayoutAttribute_t name, Value value) {
    for (const auto layout : {a, b, c, d}) ::set(layout, name, value);
  }

  void use_epilogue(int epilogue) {
    set(DESC(EPILOGUE), epilogue);
    if ((epilogue & (CUBLASLT_EPILOGUE_BIAS | kSumsGradient)) != 0) set(DESC(BIAS_POINTER), extra);
    set(DESC(EPILOGUE_AUX_POINTER), extra + 4096);
    set(DESC(EPILOGUE_AUX_LD), int64_t{128});
  }

  int run() {
    return cublasLtMatmul(handle, operation, alpha, left, a, right, b, beta, addend, c, result, d,
                          nullptr, workspace, 4 * kMiB, nullptr);
  }

  int suggest() {
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t found;
    int count = 0;
    const uint64_t room = 4 * kMiB;
    CHECK(cublasLtMatmulPreferenceCreate(&preference));
    CHECK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &room, sizeof room));
    const int status = cublasLtMatmulAlgoGetHeuristic(handle, operation, a, b, c, d, preference, 1,
                                                      &found, &count);
    CHECK(cublasLtMatmulPreferenceDestroy(preference));
    return status;
  }
};

/// A hundred times the status of asking for an algorithm, plus that of multiplying.
#define TRY(...)                   \
  ([&] {                           \
    Product p;                     \
    __VA_ARGS__;                   \
    const int first = p.suggest(); \
    return first * 100 + p.run();  \
  }())

template <class Descriptor, class Name>
void show_attributes(Descriptor descriptor, int count,
                     cublasStatus_t (*get)(Descriptor, Name, void*, size_t, size_t*),
                     cublasStatus_t (*put)(Descriptor, Name, const void*, size_t)) {
  for (int number = 0; number < count; ++number) {
    size_t bytes = 0;
    int64_t value[2] = {};
    const int status = get(descriptor, Name(number), nullptr, 0, &bytes);
    if (status != 0 || bytes > 8) {
      printf("%d: %d %d\n", number, status, put(descriptor, Name(number), value, 4));
      continue;
    }
    size_t written = 0;
    printf("%d: %zu bytes, get %d", number, bytes,
           get(descriptor, Name(number), value, bytes, &written));
    printf(" %lld", static_cast<long long>(value[0]));
    printf(", set %d", put(descriptor, Name(number), value, bytes));
    printf(", too long %d", put(descriptor, Name(number), value, 2 * bytes));
    printf(" %d\n", get(descriptor, Name(number), value, 2 * bytes, &written));
  }
}

void descriptors() {
  prepare();
  Product p;
  cublasLtMatmulPreference_t preference;
  CHECK(cublasLtMatmulPreferenceCreate(&preference));
  show_attributes(p.operation, 38, cublasLtMatmulDescGetAttribute, cublasLtMatmulDescSetAttribute);
  show_attributes(p.a, 10, cublasLtMatrixLayoutGetAttribute, cublasLtMatrixLayoutSetAttribute);
  show_attributes(preference, 14, cublasLtMatmulPreferenceGetAttribute,
                  cublasLtMatmulPreferenceSetAttribute);
  SHOW(cublasLtMatmulDescSetAttribute(p.operation, DESC(TRANSA), nullptr, 4));
  SHOW(cublasLtMatmulDescGetAttribute(p.operation, DESC(TRANSA), nullptr, 0, nullptr));
  SHOW(p.set(DESC(TRANSA), char{1}));
  SHOW(p.set(DESC(TRANSA), 9));
  SHOW(p.set(DESC(EPILOGUE), 3));
  SHOW(p.set(DESC(POINTER_MODE), 9));
  SHOW(set(p.a, LAYOUT(ORDER), 9));
  SHOW(set(p.a, LAYOUT(BATCH_COUNT), -1));
  SHOW(cublasLtMatmulDescDestroy(p.operation));
  SHOW(cublasLtMatrixLayoutDestroy(p.a));
  SHOW(cublasLtMatrixLayoutDestroy(nullptr));
  SHOW(cublasLtMatmulDescCreate(&p.operation, cublasComputeType_t(99), CUDA_R_32F));
  SHOW(cublasLtMatrixLayoutCreate(&p.a, CUDA_R_32F, 4, 4, 2));
  SHOW(cublasLtMatrixLayoutCreate(&p.a, cudaDataType(99), 4, 4, 4));
  int value = 0;
  SHOW_WITH(cublasLtGetProperty(MAJOR_VERSION, &value), value);
  SHOW(cublasLtGetVersion() / 10000);
  SHOW(cublasLtGetCudartVersion() / 1000);
  printf("%s: %s\n", cublasLtGetStatusName(CUBLAS_STATUS_INVALID_VALUE),
         cublasLtGetStatusString(CUBLAS_STATUS_INVALID_VALUE));
  SHOW(cublasLtDestroy(handle));
}

void settings() {
  prepare();
  SHOW_EACH(TRY(p.set(DESC(TRANSA), int(x))), 0, 1, 2, 9);
  SHOW(TRY(p.set(DESC(TRANSC), 1)));
  SHOW_EACH(TRY(p.set(DESC(FILL_MODE), int(x))), 0, 1, 2);
  SHOW_EACH(TRY(p.set(DESC(SM_COUNT_TARGET), int(x))), -1, 4, 1000);
  SHOW(TRY(p.set(DESC(FAST_ACCUM), char{1})));
  SHOW_EACH(TRY(p.set(cublasLtMatmulDescAttributes_t(x), p.extra)), 8, 11, 17, 18, 19, 20, 21, 23,
            24, 36);
  SHOW_EACH(TRY(p.set(cublasLtMatmulDescAttributes_t(x), 1)), 31, 32, 33, 34, 35, 37);
  SHOW_EACH(TRY(p.use_epilogue(x)), 0, 1, 2, 4, 34);
  SHOW_EACH(TRY(p.set(DESC(EPILOGUE), int(x))), 4, 130, 160, 192, 256);
  SHOW_EACH(TRY(p.use_epilogue(130), p.set(DESC(EPILOGUE_AUX_LD), int64_t(x))), 0, 16, 64, 256);
  SHOW_EACH(TRY(p.use_epilogue(160), p.set(DESC(EPILOGUE_AUX_LD), int64_t(x))), 0, 8, 16, 17, 20,
            24);
  SHOW_EACH(TRY(p.use_epilogue(160), p.set(DESC(EPILOGUE_AUX_DATA_TYPE), int(x))), 0, 2);
  SHOW_EACH(TRY(p.use_epilogue(4), p.set(DESC(BIAS_DATA_TYPE), int(x))), 0, 1, 2, 14);
  SHOW_EACH(TRY(p.use_epilogue(x), p.set_all(LAYOUT(ORDER), 1)), 1, 2, 4, 32, 130, 160);
  SHOW_EACH(TRY(p.use_epilogue(x), set(p.a, LAYOUT(ORDER), 1)), 1, 4);
  for (const int epilogue : {136, 152, 192, 208, 256, 512}) {
    printf("epilogue %d: ", epilogue);
    SHOW_EACH(TRY(p.use_epilogue(epilogue), p.set(DESC(TRANSA), int(x / 10)),
                  p.set(DESC(TRANSB), int(x % 10))),
              0, 1, 10, 11);
  }
  SHOW(TRY(set(p.c, LAYOUT(ORDER), 1), p.addend = p.extra));
  SHOW(TRY(set(p.c, LAYOUT(TYPE), CUDA_R_16F), p.addend = p.extra));
  SHOW(TRY(set(p.b, LAYOUT(TYPE), CUDA_R_16F)));
  SHOW(TRY(set(p.c, LAYOUT(LD), int64_t{32})));
  SHOW(TRY(set(p.c, LAYOUT(LD), int64_t{32}), p.addend = p.extra));
  SHOW(TRY(set(p.a, LAYOUT(LD), int64_t{8})));
  SHOW(TRY(set(p.a, LAYOUT(COLS), int64_t{8})));
  SHOW(TRY(set(p.c, LAYOUT(COLS), int64_t{8})));
  SHOW(TRY(p.set_all(LAYOUT(ROWS), int64_t{0}), p.set_all(LAYOUT(COLS), int64_t{0})));
  SHOW(TRY(set(p.a, LAYOUT(PLANE_OFFSET), int64_t{4096})));
  SHOW(TRY(set(p.a, LAYOUT(ORDER), 9)));
  SHOW_EACH(TRY(p.set_all(LAYOUT(BATCH_COUNT), int(x))), 0, 2);
  SHOW(TRY(set(p.a, LAYOUT(BATCH_COUNT), 2)));
  SHOW(TRY(p.set_all(LAYOUT(BATCH_COUNT), 2), set(p.a, LAYOUT(BATCH_COUNT), 1)));

  SHOW(TRY(p.left = nullptr));
  SHOW(TRY(p.result = nullptr));
  SHOW(TRY(p.addend = nullptr));
  SHOW(TRY(p.addend = nullptr, p.beta = &p.one));
  SHOW(TRY(p.workspace = nullptr));
  SHOW(TRY(p.workspace += 4));
  SHOW(cudaDeviceSynchronize());
}

void types() {
  prepare();
  const double one[] = {0x1.000003f803c01p0, 0};  // Not zero, whatever its type.
  for (const int compute : {64, 65, 68, 69, 70, 72, 73, 74, 75, 77}) {
    for (const cudaDataType scale : {CUDA_R_16F, CUDA_R_32F, CUDA_R_64F, CUDA_R_32I}) {
      printf("compute %d, scale %d:", compute, scale);
      for (const cudaDataType in : kRealTypes) {
        printf(" ");
        for (const cudaDataType out : kRealTypes) {
          // The library lets these through, or tells their faults apart differently.
          if ((compute > 73 && in == CUDA_R_32F && out != in) ||
              (compute / 2 != 36 && in == CUDA_R_8I && out == in))
            continue;
          Product p(in, out, compute, scale);
          p.set(DESC(TRANSA), kT);
          p.alpha = one;
          p.beta = one + 1;
          printf("%x", p.run());
        }
      }
      printf("\n");
    }
  }
  const auto with_epilogue = [&](cudaDataType in, cudaDataType out, int compute, cudaDataType scale,
                                 int epilogue) {
    Product p(in, out, compute, scale);
    p.set(DESC(TRANSA), kT);
    p.alpha = one;
    p.beta = one + 1;
    p.use_epilogue(epilogue);
    return p.run();
  };
  SHOW_EACH(with_epilogue(CUDA_R_64F, CUDA_R_64F, 70, CUDA_R_64F, x), 2, 4, 32, 130, 160);
  SHOW_EACH(with_epilogue(CUDA_R_16F, CUDA_R_32F, 68, CUDA_R_32F, x), 2, 4, 32, 130, 160);
  SHOW_EACH(with_epilogue(CUDA_R_8I, CUDA_R_32I, 72, CUDA_R_32I, x), 2, 4, 32, 130, 160);
  SHOW_EACH(with_epilogue(CUDA_R_8I, CUDA_R_8I, 72, CUDA_R_32F, x), 2, 4, 32, 130, 160);
}

void results() {
  prepare();
  for (const int epilogue :
       {CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_AUX, CUBLASLT_EPILOGUE_GELU}) {
    for (const float value : {NAN, -INFINITY, INFINITY}) {
      Product p;
      p.use_epilogue(epilogue);
      p.left = filled<float>(256, value);
      p.right = filled<float>(256, 1);
      SHOW_LEFT(p.run(), static_cast<float*>(p.result), 1);
      if (epilogue == CUBLASLT_EPILOGUE_RELU_AUX) SHOW(byte_at(p.extra + 4096));
    }
  }
  for (const float factor : {0.25F, 2.5F / 144, 3.5F / 144, 0.0191F, 1.0F, -1.0F}) {
    Product p(CUDA_R_8I, CUDA_R_8I, CUBLAS_COMPUTE_32I);
    p.set(DESC(TRANSA), kT);
    p.alpha = &factor;
    p.left = p.right = filled<int8_t>(256, 3);
    SHOW_LEFT(p.run(), static_cast<int8_t*>(p.result), 1);
  }
  for (const int mode : {1, 2, 3, 4}) {
    Product p;
    p.set(DESC(POINTER_MODE), mode);
    p.left = p.right = filled<float>(256, 1);
    p.addend = filled<float>(256, 1000);
    p.alpha = counting<float>(16, 3);
    p.beta = mode == 4 ? &p.one : counting<float>(16, 4);
    CHECK(cudaMemset(p.result, 0, 1024));
    SHOW_LEFT(p.run(), static_cast<float*>(p.result), 3);
  }
  Product p(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, 256);
  p.left = p.right = filled<float>(65536, 1 + 0x1p-12);
  SHOW_LEFT(p.run(), static_cast<float*>(p.result), 1);
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(descriptors), TOPIC(settings), TOPIC(types), TOPIC(results)});
}
