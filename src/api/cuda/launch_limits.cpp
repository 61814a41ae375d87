#include "api/cuda/launch_limits.h"

#include <fmt/core.h>

#include "api/cuda/attributes.h"
#include "api/system.h"

namespace warpglass::api {
namespace {

using exec::Dim3;

std::string text_of(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

std::optional<Objection> to_size(const char* what, Dim3 size, Dim3 largest) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (size[axis] >= 1 && size[axis] <= largest[axis]) continue;
    return Objection{CUDA_ERROR_INVALID_VALUE,
                     fmt::format("its {} is {}, and {} allows from (1, 1, 1) to {}", what,
                                 text_of(size), the_gpu().name, text_of(largest)),
                     true};
  }
  return std::nullopt;
}

std::optional<Objection> to_block(const device::Function& function, Dim3 block) {
  const gpu::Limits& limits = the_gpu().limits;
  const ptx::Function& entry = function.kernel().entry();
  const Dim3 largest{limits.threads_per_block, limits.threads_per_block, limits.block_depth};
  if (auto objection = to_size("block", block, largest)) return objection;
  if (block.count() > limits.threads_per_block) {
    return Objection{CUDA_ERROR_INVALID_VALUE,
                     fmt::format("its block {} has {} threads, and {} allows {}", text_of(block),
                                 block.count(), the_gpu().name, limits.threads_per_block),
                     true};
  }
  if (const auto& size = entry.required_threads) {
    const auto required = std::bit_cast<Dim3>(*size);
    if (block == required) return std::nullopt;
    return Objection{CUDA_ERROR_INVALID_VALUE,
                     fmt::format("its block is {}, and it was compiled for {}", text_of(block),
                                 text_of(required))};
  }
  if (function.allows_block(block.count())) return std::nullopt;
  const std::string cause =
      entry.max_threads ? "its __launch_bounds__ allow"
                        : fmt::format("its {} registers a thread allow", function.registers());
  return Objection{
      entry.max_threads ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
      fmt::format("its block has {} threads, and {} {}", block.count(), cause,
                  function.max_threads())};
}

std::optional<Objection> to_shared(const device::Function& function, Bytes dynamic) {
  const Bytes most(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  const Bytes fixed = function.kernel().static_shared();
  if (dynamic > most || fixed + dynamic > most) {
    return Objection{CUDA_ERROR_INVALID_VALUE,
                     fmt::format("it needs {} bytes of shared memory a block, and {} allows {}",
                                 (fixed + dynamic).count(), the_gpu().name, most.count())};
  }
  if (dynamic <= function.attributes.max_dynamic_shared) return std::nullopt;
  return Objection{
      CUDA_ERROR_INVALID_VALUE,
      fmt::format("it asks for {} bytes of dynamic shared memory and may have {}; raise "
                  "that with cudaFuncAttributeMaxDynamicSharedMemorySize",
                  dynamic.count(), function.attributes.max_dynamic_shared.count())};
}

uint32_t hint_of(const device::Function& function, CUfunction_attribute attribute) {
  const auto found = function.attributes.hints.find(attribute);
  return found != function.attributes.hints.end() ? found->second : 0;
}

Objection bad_cluster(std::string why) { return {CUDA_ERROR_INVALID_CLUSTER_SIZE, std::move(why)}; }

}  // namespace

std::optional<Objection> objection_to(const device::KernelCall& call) {
  const auto most_rows =
      static_cast<uint32_t>(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y));
  if (auto objection = to_size("grid", call.grid, {INT32_MAX, most_rows, most_rows}))
    return objection;
  if (auto objection = to_block(*call.function, call.block)) return objection;
  return to_shared(*call.function, call.dynamic_shared);
}

std::optional<Dim3> required_cluster(const device::Function& function) {
  if (const auto& size = function.kernel().entry().required_cluster)
    return std::bit_cast<Dim3>(*size);
  const Dim3 given{hint_of(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                   hint_of(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                   hint_of(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  return given != Dim3{0, 0, 0} ? std::optional(given) : std::nullopt;
}

unsigned largest_cluster(const device::Function& function) {
  const bool opts_in = hint_of(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0;
  const unsigned most = device_attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0 ? 0
                        : opts_in ? the_gpu().limits.cluster_blocks_optin
                                  : the_gpu().limits.cluster_blocks;
  return std::max(most, 1U);
}

std::optional<Objection> settle_cluster(device::KernelCall& call, std::optional<Dim3> wanted) {
  const device::Function& function = *call.function;
  const ptx::Function& entry = function.kernel().entry();
  const std::optional<Dim3> required = required_cluster(function);
  if (wanted && required && *wanted != *required) {
    return bad_cluster(fmt::format("its cluster is {}, and the kernel requires {}",
                                   text_of(*wanted), text_of(*required)));
  }
  if (!wanted) wanted = required;
  if (!wanted && entry.needs_cluster_size) return bad_cluster("it needs the size of its cluster");
  const unsigned most =
      std::min(largest_cluster(function), entry.max_cluster_blocks.value_or(UINT32_MAX));
  if (wanted && (wanted->count() == 0 || std::max({wanted->x, wanted->y, wanted->z}) > UINT16_MAX ||
                 wanted->count() > most)) {
    return bad_cluster(
        fmt::format("its cluster is {}, and may have from 1 to {} blocks", text_of(*wanted), most));
  }
  if (wanted && !entry.grid_counts_clusters &&
      (call.grid.x % wanted->x != 0 || call.grid.y % wanted->y != 0 ||
       call.grid.z % wanted->z != 0)) {
    return bad_cluster(fmt::format("its cluster {} does not divide its grid {}", text_of(*wanted),
                                   text_of(call.grid)));
  }
  call.cluster = wanted;
  return std::nullopt;
}

}  // namespace warpglass::api
