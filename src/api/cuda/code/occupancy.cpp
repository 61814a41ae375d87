// How many of a kernel's blocks a unit holds, and how many of its clusters the GPU does.

#include <span>

#include "api/cuda/attributes.h"
#include "api/cuda/code/library.h"
#include "api/cuda/launch_attributes.h"
#include "api/cuda/launch_limits.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

/// In per cent. The kernel's own carve-out counts first, then its cache preference, then the
/// context's.
unsigned carve_out_of(const device::Function& function) {
  const device::Function::Attributes& attributes = function.attributes;
  if (attributes.preferred_carveout >= 0) return attributes.preferred_carveout;
  const int own = attributes.cache_preference;
  switch (own != CU_FUNC_CACHE_PREFER_NONE ? own : current_context().cache_preference) {
    case CU_FUNC_CACHE_PREFER_L1: return 0;
    case CU_FUNC_CACHE_PREFER_EQUAL: return 50;
    default: return 100;
  }
}

/// The only flag concerns GPUs on which caching global memory can lower occupancy.
void check_flags(unsigned flags) { require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE); }

unsigned resident_blocks(const device::Function& function, unsigned threads, size_t shared) {
  if (Bytes(shared) > function.attributes.max_dynamic_shared) return 0;
  return function.occupancy(threads, Bytes(shared), carve_out_of(function)).blocks_per_unit;
}

void get_resident_blocks(int* blocks, const void* function, int threads, size_t shared) {
  require(threads > 0);
  at(blocks) = resident_blocks(function_of(function), threads, shared);
}

void get_resident_blocks_with_flags(int* blocks, const void* function, int threads, size_t shared,
                                    unsigned flags) {
  check_flags(flags);
  get_resident_blocks(blocks, function, threads, shared);
}

void suggest_block_size(int* least_grid, int* best_size, const void* handle,
                        CUoccupancyB2DSize shared_for_size, size_t shared, int size_limit) {
  require(least_grid != nullptr && best_size != nullptr && size_limit >= 0);
  const device::Function& function = function_of(handle);
  unsigned threads = function.max_threads();
  if (size_limit > 0) threads = std::min<unsigned>(threads, size_limit);
  unsigned most_resident = 0;
  *least_grid = *best_size = 0;
  for (; threads > 0; threads = round_up(threads, gpu::kWarpSize) - gpu::kWarpSize) {
    if (shared_for_size != nullptr) {
      const device::Unlocked unlocked(the_system().mutex());
      shared = shared_for_size(threads);
    }
    const unsigned blocks = resident_blocks(function, threads, shared);
    if (blocks * threads <= most_resident) continue;
    most_resident = blocks * threads;
    *best_size = threads;
    *least_grid = blocks * the_gpu().units;
  }
}

void suggest_block_size_with_flags(int* least_grid, int* best_size, const void* function,
                                   CUoccupancyB2DSize shared_for_size, size_t shared,
                                   int size_limit, unsigned flags) {
  check_flags(flags);
  suggest_block_size(least_grid, best_size, function, shared_for_size, shared, size_limit);
}

/// Like the driver, this does not count the memory that the system keeps in each block.
void get_available_shared(size_t* bytes, const void* handle, int blocks, int threads) {
  require(blocks > 0 && threads > 0);
  const device::Function& function = function_of(handle);
  require(function.occupancy(threads, Bytes(0)).blocks_per_unit >= unsigned(blocks));
  const gpu::SharedMemory& shared = the_gpu().shared;
  const Bytes share = shared.granule * (shared.size.count() / blocks / shared.granule.count());
  at(bytes) = std::min(share - std::min(share, function.kernel().static_shared()),
                       function.attributes.max_dynamic_shared)
                  .count();
}

/// The driver's and the runtime's configurations are laid out alike.
device::KernelCall call_of(const void* handle, const CUlaunchConfig& config) {
  require(device_attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0, CUDA_ERROR_NOT_SUPPORTED);
  const device::Function& function = function_of(handle);
  device::KernelCall call{.function = {function.module().shared_from_this(), &function},
                          .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
                          .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
                          .dynamic_shared = Bytes(config.sharedMemBytes)};
  require(call.block.count() > 0 && (config.numAttrs == 0 || config.attrs != nullptr));
  return call;
}

unsigned resident_clusters(const device::KernelCall& call, unsigned size) {
  const device::Function& function = *call.function;
  const unsigned threads = call.block.count();
  if (resident_blocks(function, threads, call.dynamic_shared.count()) == 0) return 0;
  const gpu::BlockNeeds needs{threads, function.registers_for_block(threads),
                              function.kernel().static_shared() + call.dynamic_shared};
  return gpu::clusters_that_fit(the_gpu(), needs, size);
}

void get_resident_clusters(int* clusters, const void* function, const CUlaunchConfig* config) {
  device::KernelCall call = call_of(function, at(config));
  require(call.grid.count() > 0);
  LaunchAttributes attributes;
  for (const auto& [id, padding, value] : std::span(config->attrs, config->numAttrs))
    attributes.set(LaunchAttributes::Owner::Launch, id, value);
  if (const auto objection = settle_cluster(call, attributes.cluster())) refuse(objection->status);
  at(clusters) = call.cluster ? resident_clusters(call, call.cluster->count()) : 0;
}

/// Like the driver, this heeds neither the grid nor the size that the kernel was compiled for.
void suggest_cluster_size(int* blocks, const void* function, const CUlaunchConfig* config) {
  const device::KernelCall call = call_of(function, at(config));
  unsigned size = largest_cluster(*call.function);
  while (size > 0 && resident_clusters(call, size) == 0) --size;
  at(blocks) = size;
}

const Bindings kBindings{
    bind<get_resident_clusters>(API(cuOccupancyMaxActiveClusters),
                                API(cudaOccupancyMaxActiveClusters)),
    bind<suggest_cluster_size>(API(cuOccupancyMaxPotentialClusterSize),
                               API(cudaOccupancyMaxPotentialClusterSize)),
    bind<get_resident_blocks>(API(cuOccupancyMaxActiveBlocksPerMultiprocessor),
                              API(cudaOccupancyMaxActiveBlocksPerMultiprocessor)),
    bind<get_resident_blocks_with_flags>(
        API(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags),
        API(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)),
    bind<suggest_block_size>(API(cuOccupancyMaxPotentialBlockSize)),
    bind<suggest_block_size_with_flags>(API(cuOccupancyMaxPotentialBlockSizeWithFlags)),
    bind<get_available_shared>(API(cuOccupancyAvailableDynamicSMemPerBlock),
                               API(cudaOccupancyAvailableDynamicSMemPerBlock)),
};

}  // namespace
}  // namespace warpglass::api
