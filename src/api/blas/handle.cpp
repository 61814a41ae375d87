#include "api/blas/handle.h"

#include <cublasLt.h>

#include <utility>

#include "api/cuda/memory/copy.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

constexpr int kAllMathBits = 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1;

void create(BlasHandle** handle) { at(handle) = BlasHandles::create(); }
void destroy(BlasHandle* handle) { BlasHandles::remove(handle); }
void check_handle(BlasHandle* handle) { BlasHandles::get(handle); }

void set_stream(BlasHandle* handle, const void* stream) {
  BlasHandles::get(handle).stream_handle = stream;
}
void get_stream(BlasHandle* handle, const void** stream) {
  at(stream) = BlasHandles::get(handle).stream_handle;
}

template <int BlasHandle::* kSetting, int kLargest>
void set(BlasHandle* handle, int value) {
  BlasHandle& settings = BlasHandles::get(handle);
  require(value >= 0 && value <= kLargest);
  settings.*kSetting = value;
}

template <int BlasHandle::* kSetting>
void get(BlasHandle* handle, int* value) {
  at(value) = BlasHandles::get(handle).*kSetting;
}

size_t version() { return CUBLAS_VERSION; }
size_t runtime_version() { return kApiVersion; }
void get_version(BlasHandle* /*handle*/, int* value) { at(value) = CUBLAS_VERSION; }

void get_property(libraryPropertyType property, int* value) {
  constexpr std::array kParts{CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH};
  require(property >= MAJOR_VERSION && property <= PATCH_LEVEL);
  at(value) = kParts.at(property);
}

void set_unit_target(BlasHandle* handle, int units) {
  BlasHandle& settings = BlasHandles::get(handle);
  require(units >= 0 && std::cmp_less_equal(units, the_gpu().units));
  settings.unit_target = units;
}

void configure_log(int is_on) {
  if (is_on != 0) fail<Unsupported>("the stand-in for cuBLAS keeps no log");
}

struct StatusText {
  const char* name;
  const char* words;
};

StatusText text_of(int status) {
#define TEXT(name, words)          \
  case name: return { #name, words \
    }
  switch (status) {
    TEXT(CUBLAS_STATUS_SUCCESS, "success");
    TEXT(CUBLAS_STATUS_NOT_INITIALIZED, "the library was not initialized");
    TEXT(CUBLAS_STATUS_ALLOC_FAILED, "the resource allocation failed");
    TEXT(CUBLAS_STATUS_INVALID_VALUE,
         "an unsupported value or parameter was passed to the function");
    TEXT(CUBLAS_STATUS_MAPPING_ERROR, "an access to GPU memory space failed");
    TEXT(CUBLAS_STATUS_EXECUTION_FAILED, "the function failed to launch on the GPU");
    TEXT(CUBLAS_STATUS_NOT_SUPPORTED, "the requested functionality is not supported");
    TEXT(CUBLAS_STATUS_ARCH_MISMATCH,
         "the function requires an architectural feature absent from the device");
    TEXT(CUBLAS_STATUS_INTERNAL_ERROR, "an internal operation failed");
    TEXT(CUBLAS_STATUS_LICENSE_ERROR, "the license check failed");
    default: return {"unrecognized status", "unrecognized status"};
  }
}

const char* name_of(int status) { return text_of(status).name; }
const char* words_of(int status) { return text_of(status).words; }

template <cudaMemcpyKind kKind>
struct Copies {
  static void matrix_later(Size rows, Size columns, Size element_bytes, CUdeviceptr from,
                           Size from_leading, CUdeviceptr to, Size to_leading, const void* stream) {
    require(element_bytes > 0 && from_leading > 0 && to_leading > 0);
    if (rows < 0 || columns < 0) refuse_as_library(CUBLAS_STATUS_MAPPING_ERROR);
    const size_t bytes = element_bytes;
    CUDA_MEMCPY3D described = describe_copy(to, from, rows * bytes, kKind);
    described.srcPitch = from_leading * bytes;
    described.dstPitch = to_leading * bytes;
    described.Height = columns;
    try {
      submit_copy(stream_of(stream), described, false);
    } catch (const Refusal&) {
      refuse_as_library(CUBLAS_STATUS_MAPPING_ERROR);
    }
  }

  static void matrix(Size rows, Size columns, Size element_bytes, CUdeviceptr from,
                     Size from_leading, CUdeviceptr to, Size to_leading) {
    matrix_later(rows, columns, element_bytes, from, from_leading, to, to_leading, nullptr);
    stream_of(nullptr).synchronise();
  }

  static void vector_later(Size count, Size element_bytes, CUdeviceptr from, Size from_step,
                           CUdeviceptr to, Size to_step, const void* stream) {
    if (from_step == 1 && to_step == 1 && count > 0)
      return matrix_later(count, 1, element_bytes, from, count, to, count, stream);
    matrix_later(1, count, element_bytes, from, from_step, to, to_step, stream);
  }

  static void vector(Size count, Size element_bytes, CUdeviceptr from, Size from_step,
                     CUdeviceptr to, Size to_step) {
    vector_later(count, element_bytes, from, from_step, to, to_step, nullptr);
    stream_of(nullptr).synchronise();
  }
};

using Uploads = Copies<cudaMemcpyHostToDevice>;
using Downloads = Copies<cudaMemcpyDeviceToHost>;

const Bindings kBindings{
    bind<create>(API(cublasCreate), API(cublasLtCreate)),
    bind<destroy, Needs::Nothing>(API(cublasDestroy), API(cublasLtDestroy)),
    bind<check_handle>(API(cublasSetWorkspace)),
    bind<set_stream>(API(cublasSetStream)),
    bind<get_stream>(API(cublasGetStream)),
    bind<set<&BlasHandle::pointer_mode, CUBLAS_POINTER_MODE_DEVICE>>(API(cublasSetPointerMode)),
    bind<get<&BlasHandle::pointer_mode>>(API(cublasGetPointerMode)),
    bind<set<&BlasHandle::math_mode, kAllMathBits>>(API(cublasSetMathMode)),
    bind<get<&BlasHandle::math_mode>>(API(cublasGetMathMode)),
    bind<set<&BlasHandle::atomics_mode, CUBLAS_ATOMICS_ALLOWED>>(API(cublasSetAtomicsMode)),
    bind<get<&BlasHandle::atomics_mode>>(API(cublasGetAtomicsMode)),
    bind<set_unit_target>(API(cublasSetSmCountTarget)),
    bind<get<&BlasHandle::unit_target>>(API(cublasGetSmCountTarget)),
    bind<get_version, Needs::Nothing>(API(cublasGetVersion)),
    bind<get_property, Needs::Nothing>(API(cublasGetProperty), API(cublasLtGetProperty)),
    bind<configure_log, Needs::Nothing>(API(cublasLoggerConfigure)),
    bind_unguarded(version, "cublasLtGetVersion"),
    bind_unguarded(runtime_version, "cublasGetCudartVersion"),
    bind_unguarded(runtime_version, "cublasLtGetCudartVersion"),
    bind_unguarded(name_of, "cublasGetStatusName"),
    bind_unguarded(name_of, "cublasLtGetStatusName"),
    bind_unguarded(words_of, "cublasGetStatusString"),
    bind_unguarded(words_of, "cublasLtGetStatusString"),
    bind_sized<Uploads::matrix>("cublasSetMatrix{,_64}"),
    bind_sized<Uploads::matrix_later>("cublasSetMatrixAsync{,_64}"),
    bind_sized<Uploads::vector>("cublasSetVector{,_64}"),
    bind_sized<Uploads::vector_later>("cublasSetVectorAsync{,_64}"),
    bind_sized<Downloads::matrix>("cublasGetMatrix{,_64}"),
    bind_sized<Downloads::matrix_later>("cublasGetMatrixAsync{,_64}"),
    bind_sized<Downloads::vector>("cublasGetVector{,_64}"),
    bind_sized<Downloads::vector_later>("cublasGetVectorAsync{,_64}"),
};

}  // namespace

Matrix operand(const char* leading_name, cublasOperation_t transpose, int64_t rows, int64_t columns,
               Address address, Type type, int64_t leading) {
  require(transpose >= CUBLAS_OP_N && transpose <= CUBLAS_OP_C);
  if (transpose == CUBLAS_OP_N)
    return Matrix::stored(address, type, rows, columns, leading, leading_name);
  Matrix matrix = Matrix::stored(address, type, columns, rows, leading, leading_name).transposed();
  matrix.is_conjugated = transpose == CUBLAS_OP_C;
  return matrix;
}

}  // namespace warpglass::api
