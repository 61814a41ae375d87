#include "api/entry/libraries.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace warpglass::api {
namespace {

constexpr int kFirstOwnStatus = 1 << 20;

int translate_exception();

struct Library {
  std::string_view prefix;
  int invalid_value;
  int bad_handle;
  int not_initialised;
  int out_of_memory;
  int not_supported;
  int failed;
  Face face{[](Needs needs) { kRuntimeFace.prepare(needs); }, translate_exception};
};

// clang-format off
const std::array<Library, 8> kLibraries{{
    {"cublas",      7,    1,    1,    3,   15,   13},
    {"cudnn",    2000, 2000, 1001, 4003, 3000, 5000},
    {"cufft",       4,    1,    7,    2,   16,    6},
    {"curand",    104,  101,  203,  102,  103,  201},
    {"cusolver",    3,    1,    1,    2,    9,    6},
    {"cusparse",    3,    3,    1,    2,   10,    6},
    {"cupti",       1,    1,   15,    8,   27,  999},
    {"nccl",        4,    4,    1,    1,    5,    1},
}};
// clang-format on

const Library* library_of(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kLibraries, [&](const Library& library) { return name.starts_with(library.prefix); });
  return found != kLibraries.end() ? found : nullptr;
}

int translate_exception() {
  const Library& library = *library_of(current_call().name);
  switch (const int status = status_of_exception(CUDA_ERROR_NOT_SUPPORTED)) {
    case CUDA_ERROR_INVALID_VALUE: return library.invalid_value;
    case CUDA_ERROR_INVALID_HANDLE: return library.bad_handle;
    case CUDA_ERROR_NO_DEVICE: return library.not_initialised;
    case CUDA_ERROR_OUT_OF_MEMORY: return library.out_of_memory;
    case CUDA_ERROR_NOT_SUPPORTED: return library.not_supported;
    default: return status >= kFirstOwnStatus ? status - kFirstOwnStatus : library.failed;
  }
}

}  // namespace

const Face* library_face_of(std::string_view function) {
  const Library* library = library_of(function);
  return library != nullptr ? &library->face : nullptr;
}

std::string_view library_prefix_of(std::string_view file) {
  const Library* library = file.starts_with("lib") ? library_of(file.substr(3)) : nullptr;
  return library != nullptr ? library->prefix : "";
}

bool is_library_face(const Face* face) {
  return std::ranges::any_of(kLibraries, [&](const Library& one) { return &one.face == face; });
}

void refuse_as_library(int status) { refuse(kFirstOwnStatus + status); }

void require_at_least(const char* argument, int64_t value, int64_t least) {
  if (value >= least) return;
  refuse(CUDA_ERROR_INVALID_VALUE, fmt::format("{} did nothing: {} is {}, and must be at least {}",
                                               current_call().name, argument, value, least));
}

void fail_lacking(std::string_view what) {
  fail<Unsupported>("{}: the stand-in does not support {}; docs/libraries.md lists what it does",
                    current_call().name, what);
}

}  // namespace warpglass::api
