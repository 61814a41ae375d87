#include "api/cuda/code/image.h"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "api/cuda/code/kept_ptx.h"
#include "api/cuda/context.h"
#include "ptx/fat_binary.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

using ptx::Image;

constexpr unsigned kOldestCudaTarget = 50;
constexpr unsigned kOldestNvccTarget = 75;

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

unsigned capability() { return the_gpu().compute_capability(); }

/// Whether the GPU is one that NVIDIA's tools build for. Any other takes whatever PTX there is.
bool is_cuda_target() {
  return the_session().settings().capability != 0 ||
         (to_lower(the_gpu().vendor) == "nvidia" && capability() >= kOldestCudaTarget);
}

/// A GPU that is older than any target of nvcc takes PTX for the oldest.
bool takes_ptx(ptx::Target target) {
  return !is_cuda_target() || target.ptx_runs_on(capability()) ||
         target.capability <= kOldestNvccTarget;
}

bool takes_cubin(ptx::Target target) {
  return is_cuda_target() && target.cubin_runs_on(capability());
}

[[noreturn]] void refuse_target(int status, const std::string& built_for, unsigned wanted) {
  throw RefusedCode(
      status,
      fmt::format(
          "the code was built for {}, which {} (compute capability {}) cannot run. Build it "
          "with -arch=sm_{}, or use --capability {} to time it there all the same",
          built_for, the_gpu().name, ptx::capability_text(capability()),
          std::max(capability(), kOldestNvccTarget), ptx::capability_text(wanted)));
}

/// The images of one kind, the likeliest first: the newest that is not too new, else the oldest.
std::vector<const Image*> ranked(const std::vector<Image>& images, Image::Kind kind) {
  std::vector<const Image*> chosen;
  for (const Image& image : images) {
    if (image.kind == kind) chosen.push_back(&image);
  }
  std::ranges::stable_sort(chosen, [](const Image* first, const Image* second) {
    const bool first_fits = first->target.capability <= capability();
    if (first_fits != (second->target.capability <= capability())) return first_fits;
    return first_fits ? first->target > second->target : first->target < second->target;
  });
  return chosen;
}

/// The PTX of a cubin that the GPU would run: that from which it was built, or else the nearest.
device::Code code_for_cubin(const Image& image, const std::vector<const Image*>& texts) {
  const std::string bytes = image.contents();
  device::Code code{kept_units(bytes), ptx::read_cubin(ptx::bytes_of(bytes))};
  code.cubin->target = image.target;
  code.options = code.cubin->options;
  if (!code.ptx.empty() || texts.empty()) return code;
  const ptx::Target source{code.cubin->source_capability, image.target.features};
  for (const Image* text : texts) {
    if (text->target != source && text->target != image.target) continue;
    code.ptx = {text->contents()};
    code.options.fuses &= text->options.fuses;
    if (text->target == source || was_kept(code.ptx.front())) return code;
  }
  code.ptx = {texts.front()->contents()};
  code.is_other_target = true;
  return code;
}

/// As the driver does, this prefers a cubin to PTX. It has no PTX if only a cubin would do.
device::Code code_in_fat_binary(const void* start) {
  const std::vector<Image> images = ptx::read_fat_binary(ptx::fat_binary_at(start));
  const std::vector<const Image*> cubins = ranked(images, Image::Kind::Cubin);
  const std::vector<const Image*> texts = ranked(images, Image::Kind::Ptx);
  for (const Image* cubin : cubins) {
    if (takes_cubin(cubin->target) && !is_switched_on("CUDA_FORCE_PTX_JIT"))
      return code_for_cubin(*cubin, texts);
  }
  const bool takes_any = !is_cuda_target() || capability() < kOldestNvccTarget;
  for (const Image* text : texts) {
    if (!takes_ptx(text->target) || is_switched_on("CUDA_DISABLE_PTX_JIT")) continue;
    std::string contents = text->contents();
    if (takes_any || !was_kept(contents))
      return {.ptx = {std::move(contents)}, .options = text->options};
  }
  if (!is_cuda_target() || (cubins.empty() && texts.empty()))
    return {cubins.empty() ? std::vector<std::string>() : kept_units(cubins.front()->contents())};
  const ptx::Target nearest = (texts.empty() ? cubins : texts).front()->target;
  refuse_target(CUDA_ERROR_NO_BINARY_FOR_GPU, "sm_" + nearest.name(), nearest.capability);
}

/// libcudadevrt only passes calls on to the driver, by an undocumented way. Warpglass takes them
/// itself.
bool is_device_runtime(const std::string& unit) {
  return unit.find("__cuda_syscall_cnp") != std::string::npos;
}

/// Under -rdc the linked fat binary holds only cubins, and the PTX is in its inputs.
device::Code code_in_wrapper(const Wrapper& wrapper) {
  device::Code code = code_in_fat_binary(wrapper.fat_binary);
  if (wrapper.version != Wrapper::kLinkedVersion || !code.ptx.empty()) return code;
  for (const void* const* input = wrapper.inputs; *input != nullptr; ++input) {
    device::Code part = code_in_fat_binary(*input);
    if (std::ranges::any_of(part.ptx, is_device_runtime)) continue;
    std::ranges::move(part.ptx, std::back_inserter(code.ptx));
    code.is_other_target |= part.is_other_target && code.cubin;
    code.options.fuses &= part.options.fuses;
  }
  return code;
}

device::Code code_in_cubin(const void* start) {
  const ptx::ByteSpan bytes = ptx::cubin_at(start);
  ptx::Cubin cubin = ptx::read_cubin(bytes);
  device::Code code{.ptx = kept_units(ptx::text_of(bytes)), .options = cubin.options};
  if (takes_cubin(cubin.target)) {
    code.cubin = std::move(cubin);
  } else if (is_cuda_target() && (capability() >= kOldestNvccTarget || !takes_ptx(cubin.target))) {
    refuse_target(CUDA_ERROR_NO_BINARY_FOR_GPU, "sm_" + cubin.target.name(),
                  cubin.target.capability);
  }
  return code;
}

device::Code code_in_text(std::string_view text) {
  if (text.find(".version") == std::string_view::npos)
    throw RefusedCode(CUDA_ERROR_INVALID_IMAGE, "the image is not PTX, a cubin or a fat binary");
  if (text.starts_with(kLinkedMark)) {
    return {.ptx = split_units(text),
            .options = ptx::read_assembler_options(text.substr(0, text.find('\n')))};
  }
  const ptx::Target target = ptx::target_of_text(text);
  if (!takes_ptx(target))
    refuse_target(CUDA_ERROR_INVALID_PTX, "compute_" + target.name(), target.capability);
  return {split_units(text)};
}

bool is_wrapper(const void* image) {
  return std::memcmp(image, &Wrapper::kMagic, sizeof Wrapper::kMagic) == 0;
}

device::Code find_code(const void* image) {
  if (is_text(image)) return code_in_text(static_cast<const char*>(image));
  if (is_wrapper(image)) return code_in_wrapper(*static_cast<const Wrapper*>(image));
  return ptx::is_cubin(image) ? code_in_cubin(image) : code_in_fat_binary(image);
}

}  // namespace

bool is_text(const void* image) {
  return ::strnlen(static_cast<const char*>(image), sizeof(uint32_t)) < sizeof(uint32_t) ||
         !(is_wrapper(image) || ptx::is_fat_binary(image) || ptx::is_cubin(image));
}

device::Code code_in(const void* image) {
  device::Code code = find_code(image);
  if (is_cuda_target() && capability() >= kOldestNvccTarget)
    code.assembler_capability = capability();
  const auto sets_conditions = [](const std::string& unit) {
    return unit.find("cudaGraphSetConditional") != std::string::npos;
  };
  if (std::ranges::any_of(code.ptx, sets_conditions)) code.ptx.emplace_back(kSetConditional);
  if (!code.ptx.empty()) return code;
  Dl_info owner{};
  const std::string_view name =
      ::dladdr(image, &owner) != 0 ? ::basename(owner.dli_fname) : "the module";
  if (name.starts_with("libtorch_cuda")) {
    fail<Unsupported>(
        "this PyTorch holds machine code but no PTX, which is what Warpglass reads. PyPI's wheels "
        "have none; install conda-forge's build, as docs/pytorch.md says:\n"
        "  CONDA_OVERRIDE_CUDA=12.9 micromamba create -n torch -c conda-forge python=3.11 "
        "'pytorch=2.5.1=cuda126_generic*'");
  }
  fail<Unsupported>(
      "{0} holds machine code but no PTX, which is what Warpglass reads. Build it with nvcc "
      "-arch=sm_{1}, or add -gencode arch=compute_{1},code=compute_{1}, or run its build under "
      "`warpglass run`",
      name, std::max(capability(), kOldestNvccTarget));
}

std::vector<std::string> units_in_host_code(const std::string& bytes) {
  constexpr std::string_view kFatBinaryStart{"\x50\xed\x55\xba\x01\x00\x10\x00", 8};
  std::vector<std::string> units;
  for (size_t at = 0; (at = bytes.find(kFatBinaryStart, at)) != std::string::npos; ++at)
    std::ranges::move(code_in(&bytes[at]).ptx, std::back_inserter(units));
  return units;
}

}  // namespace warpglass::api
