#include "api/cuda/code/image.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "api/system.h"
#include "ptx/fat_binary.h"
#include "ptx/parse.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

constexpr std::string_view kUnitSeparator = "\n// The next linked unit begins here.\n";
constexpr std::string_view kStoreFormat = "ptx-1";

/// A function that the driver provides to kernels.
constexpr std::string_view kSetConditional = R"(.version 8.0
.target sm_50
.address_size 64
.weak .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value) {
  .reg .b64 %word;
  .reg .b32 %value;
  ld.param.b64 %word, [handle];
  ld.param.b32 %value, [value];
  st.relaxed.gpu.global.b32 [%word], %value;
  ret;
})";

/// What nvcc's generated code registers.
struct Wrapper {
  static constexpr uint32_t kMagic = 0x466243b1;
  static constexpr uint32_t kLinkedVersion = 2;

  uint32_t magic;
  uint32_t version;
  const void* fat_binary;
  const void* const* inputs;  ///< Under -rdc, the fat binaries that were linked; null ends them.
};

std::string_view text_of(ptx::ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string kept_path(std::string_view cubin) {
  // Tools pad a cubin in different ways, so only what its headers cover counts.
  const std::string_view covered = text_of(ptx::cubin_at(cubin.data()));
  return fmt::format("{}/{}.ptx", cache_directory(kStoreFormat),
                     digest(covered.substr(0, cubin.size())));
}

std::vector<std::string> split_units(std::string_view text) {
  std::vector<std::string> units;
  for (size_t end = 0; (end = text.find(kUnitSeparator)) != std::string::npos;) {
    units.emplace_back(text.substr(0, end));
    text.remove_prefix(end + kUnitSeparator.size());
  }
  units.emplace_back(text);
  return units;
}

std::vector<std::string> kept_units(std::string_view cubin) {
  const auto path = find_kept_ptx(cubin);
  return path ? split_units(read_file(*path, ptx::kMaxModuleSize)) : std::vector<std::string>();
}

unsigned target() { return the_gpu().compute_capability(); }

/// Only NVIDIA's GPUs run cubins; another vendor's description names a capability just for nvcc.
bool runs_cubins() { return to_lower(the_gpu().vendor) == "nvidia"; }

device::Code code_in_fat_binary(const void* start) {
  const std::vector<ptx::Image> images = ptx::read_fat_binary(ptx::fat_binary_at(start));
  device::Code code;
  if (const ptx::Image* chosen = ptx::choose_ptx(images, target())) code.ptx = {chosen->contents()};
  for (const ptx::Image& image : images) {
    if (image.kind != ptx::Image::Kind::Cubin) continue;
    if (image.target == target() && runs_cubins()) code.cubin = image.contents();
    if (code.ptx.empty()) code.ptx = kept_units(image.contents());
  }
  return code;
}

device::Code code_in_wrapper(const Wrapper& wrapper) {
  device::Code code = code_in_fat_binary(wrapper.fat_binary);
  if (wrapper.version != Wrapper::kLinkedVersion || !code.ptx.empty()) return code;
  for (const void* const* input = wrapper.inputs; *input != nullptr; ++input) {
    for (std::string& unit : code_in_fat_binary(*input).ptx) code.ptx.push_back(std::move(unit));
  }
  return code;
}

device::Code code_in_cubin(const void* start) {
  const std::string_view cubin = text_of(ptx::cubin_at(start));
  device::Code code{kept_units(cubin)};
  const std::string own_target = fmt::format(".target sm_{}", target());
  if (runs_cubins() && !code.ptx.empty() && code.ptx[0].find(own_target) != std::string::npos) {
    code.cubin = cubin;
  }
  return code;
}

device::Code find_code(const void* image) {
  if (::strnlen(static_cast<const char*>(image), sizeof(uint32_t)) == sizeof(uint32_t)) {
    if (std::memcmp(image, &Wrapper::kMagic, sizeof(uint32_t)) == 0) {
      return code_in_wrapper(*static_cast<const Wrapper*>(image));
    }
    if (ptx::is_fat_binary(image)) return code_in_fat_binary(image);
    if (ptx::is_cubin(image)) return code_in_cubin(image);
  }
  return {split_units(static_cast<const char*>(image))};
}

}  // namespace

device::Code code_in(const void* image) {
  device::Code code = find_code(image);
  const auto sets_conditions = [](const std::string& unit) {
    return unit.find("cudaGraphSetConditional") != std::string::npos;
  };
  if (std::ranges::any_of(code.ptx, sets_conditions)) code.ptx.emplace_back(kSetConditional);
  if (!code.ptx.empty()) return code;
  Dl_info owner{};
  fail<Unsupported>(
      "{0} holds machine code but no PTX, which is what Warpglass reads. Build it with nvcc "
      "-arch=sm_{1}, or add -gencode arch=compute_{1},code=compute_{1}, or run its build under "
      "`warpglass run`",
      ::dladdr(image, &owner) != 0 ? ::basename(owner.dli_fname) : "the module", target());
}

std::vector<std::string> linkable_units(const std::string& bytes, bool is_host_code) {
  if (!is_host_code) return code_in(bytes.c_str()).ptx;
  constexpr std::string_view kFatBinaryStart{"\x50\xed\x55\xba\x01\x00\x10\x00", 8};
  std::vector<std::string> units;
  for (size_t at = 0; (at = bytes.find(kFatBinaryStart, at)) != std::string::npos; ++at) {
    for (std::string& unit : code_in(&bytes[at]).ptx) units.push_back(std::move(unit));
  }
  return units;
}

std::string join_units(std::span<const std::string> ptx) {
  std::string text;
  for (const std::string& unit : ptx) {
    if (!text.empty()) text += kUnitSeparator;
    text += unit.c_str();  // NOLINT(readability-redundant-string-cstr): drops any terminator.
  }
  return text;
}

void keep_ptx(std::string_view cubin, std::span<const std::string> ptx) {
  if (cubin.size() < sizeof(uint32_t) || !ptx::is_cubin(cubin.data()) || ptx.empty()) return;
  write_file(kept_path(cubin), join_units(ptx));
}

std::optional<std::string> find_kept_ptx(std::string_view cubin) {
  if (cubin.size() < sizeof(uint32_t) || !ptx::is_cubin(cubin.data())) return std::nullopt;
  std::string path = kept_path(cubin);
  return ::access(path.c_str(), R_OK) == 0 ? std::optional(std::move(path)) : std::nullopt;
}

}  // namespace warpglass::api
