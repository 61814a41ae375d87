#include "api/blas/host_blas.h"

#include <cblas.h>
#include <dlfcn.h>

#include <bit>
#include <cmath>
#include <complex>

#include "api/system.h"
#include "support/error.h"

namespace warpglass::api {
namespace {

void* load_openblas() {
  // An OpenBLAS that is older than the processor would fall back to its slowest code.
  constexpr const char* kCore = "OPENBLAS_CORETYPE";
  const bool chooses = __builtin_cpu_supports("avx2") && std::getenv(kCore) == nullptr;
  if (chooses) ::setenv(kCore, __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 0);
  void* library = ::dlopen("libwarpglass_openblas.so", RTLD_NOW);
  if (chooses) ::unsetenv(kCore);
  return library;
}

}  // namespace

void* openblas_function(const char* name) {
  static void* const library = load_openblas();
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr)
    fail<Unsupported>("the stand-ins for NVIDIA's libraries need OpenBLAS; install libopenblas0");
  return function;
}

template <class Number>
void multiply_add(int64_t m, int64_t n, int64_t k, Number alpha, HostFactor<Number> a,
                  HostFactor<Number> b, Number* sums, int64_t sums_leading) {
  if (m == 0 || n == 0 || k == 0) return;
  const auto call = [&]<class Gemm>(Gemm*, const char* name, auto factor, auto one) {
    static auto* const gemm = reinterpret_cast<Gemm*>(openblas_function(name));
    gemm(CblasColMajor, a.is_transposed ? CblasTrans : CblasNoTrans,
         b.is_transposed ? CblasTrans : CblasNoTrans, m, n, k, factor, a.values, a.leading,
         b.values, b.leading, one, sums, sums_leading);
  };
  const Number one = 1;
  if constexpr (std::is_same_v<Number, float>) {
    call(static_cast<decltype(&cblas_sgemm)>(nullptr), "cblas_sgemm", alpha, one);
  } else if constexpr (std::is_same_v<Number, double>) {
    call(static_cast<decltype(&cblas_dgemm)>(nullptr), "cblas_dgemm", alpha, one);
  } else {
    call(static_cast<decltype(&cblas_zgemm)>(nullptr), "cblas_zgemm", &alpha, &one);
  }
}

#define INSTANTIATE(Number)                                                         \
  template void multiply_add(int64_t, int64_t, int64_t, Number, HostFactor<Number>, \
                             HostFactor<Number>, Number*, int64_t)
INSTANTIATE(float);
INSTANTIATE(double);
INSTANTIATE(std::complex<double>);

void round_to_tf32(std::span<float> values, Ties ties) {
  constexpr unsigned kDropped = 13;
  constexpr uint32_t kUnit = 1U << kDropped;
  for (float& value : values) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t rounded =
        (bits + kUnit / 2 - 1 + (ties == Ties::Away ? 1 : bits >> kDropped & 1)) & ~(kUnit - 1);
    if (std::isfinite(value)) value = std::bit_cast<float>(rounded);
  }
}

bool has_tf32() {
  const char* override = std::getenv("NVIDIA_TF32_OVERRIDE");
  return the_system().timed_gpu().limits.compute_major >= 8 &&
         (override == nullptr || std::string_view(override) != "0");
}

}  // namespace warpglass::api
