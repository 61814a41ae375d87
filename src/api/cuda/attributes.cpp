#include "api/cuda/attributes.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "api/cuda/context.h"
#include "api/entry/binding.h"
#include "api/management/identity.h"

namespace warpglass::api {
namespace {

#define ATTRIBUTE(name) CU_DEVICE_ATTRIBUTE_##name

constexpr double kKilohertzPerMegahertz = 1e3;

/// Largest sizes of textures and surfaces, the same on every NVIDIA GPU since Pascal.
int image_limit(CUdevice_attribute attribute) {
  switch (attribute) {
    case ATTRIBUTE(MAXIMUM_TEXTURE1D_LINEAR_WIDTH): return 1 << 28;
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_PITCH): return 2097120;
    case ATTRIBUTE(MAXIMUM_TEXTURE1D_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_WIDTH):
    case ATTRIBUTE(MAXIMUM_SURFACE2D_WIDTH): return 131072;
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_HEIGHT):
    case ATTRIBUTE(MAXIMUM_SURFACE2D_HEIGHT): return 65536;
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT): return 65000;
    case ATTRIBUTE(MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE1D_LAYERED_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_GATHER_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_GATHER_HEIGHT):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT):
    case ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE):
    case ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH):
    case ATTRIBUTE(MAXIMUM_SURFACE1D_WIDTH):
    case ATTRIBUTE(MAXIMUM_SURFACE1D_LAYERED_WIDTH):
    case ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_WIDTH):
    case ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_HEIGHT):
    case ATTRIBUTE(MAXIMUM_SURFACECUBEMAP_WIDTH):
    case ATTRIBUTE(MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH): return 32768;
    case ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH):
    case ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT):
    case ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH):
    case ATTRIBUTE(MAXIMUM_SURFACE3D_WIDTH):
    case ATTRIBUTE(MAXIMUM_SURFACE3D_HEIGHT):
    case ATTRIBUTE(MAXIMUM_SURFACE3D_DEPTH): return 16384;
    case ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE):
    case ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE): return 8192;
    case ATTRIBUTE(MAXIMUM_TEXTURE1D_LAYERED_LAYERS):
    case ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_LAYERS):
    case ATTRIBUTE(MAXIMUM_SURFACE1D_LAYERED_LAYERS):
    case ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_LAYERS): return 2048;
    case ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS):
    case ATTRIBUTE(MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS): return 2046;
    default: return 0;
  }
}

/// What Warpglass offers whichever GPU it simulates.
int fixed_attribute(CUdevice_attribute attribute) {
  switch (attribute) {
    case ATTRIBUTE(WARP_SIZE): return gpu::kWarpSize;
    case ATTRIBUTE(MAX_GRID_DIM_X):
    case ATTRIBUTE(MAX_PITCH): return INT_MAX;
    case ATTRIBUTE(MAX_GRID_DIM_Y):
    case ATTRIBUTE(MAX_GRID_DIM_Z): return 65535;
    case ATTRIBUTE(TEXTURE_ALIGNMENT):
    case ATTRIBUTE(SURFACE_ALIGNMENT): return 512;
    case ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT): return 32;
    case ATTRIBUTE(ASYNC_ENGINE_COUNT): return 3;
    case ATTRIBUTE(NUMA_ID): return -1;
    case ATTRIBUTE(MEMPOOL_SUPPORTED_HANDLE_TYPES): return CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    case ATTRIBUTE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED):
    case ATTRIBUTE(IPC_EVENT_SUPPORTED):
    case ATTRIBUTE(GPU_OVERLAP):
    case ATTRIBUTE(CAN_MAP_HOST_MEMORY):
    case ATTRIBUTE(CONCURRENT_KERNELS):
    case ATTRIBUTE(UNIFIED_ADDRESSING):
    case ATTRIBUTE(CAN_TEX2D_GATHER):
    case ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED):
    case ATTRIBUTE(GLOBAL_L1_CACHE_SUPPORTED):
    case ATTRIBUTE(LOCAL_L1_CACHE_SUPPORTED):
    case ATTRIBUTE(MANAGED_MEMORY):
    case ATTRIBUTE(CONCURRENT_MANAGED_ACCESS):
    case ATTRIBUTE(COMPUTE_PREEMPTION_SUPPORTED):
    case ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM):
    case ATTRIBUTE(HOST_REGISTER_SUPPORTED):
    case ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED):
    case ATTRIBUTE(MEMORY_POOLS_SUPPORTED):
    case ATTRIBUTE(READ_ONLY_HOST_REGISTER_SUPPORTED):
    case ATTRIBUTE(HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED):
    case ATTRIBUTE(HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED):
    case ATTRIBUTE(HOST_MEMORY_POOLS_SUPPORTED):
    case ATTRIBUTE(HOST_NUMA_MEMORY_POOLS_SUPPORTED):
    case ATTRIBUTE(CAN_USE_64_BIT_STREAM_MEM_OPS):
    case ATTRIBUTE(CAN_USE_STREAM_WAIT_VALUE_NOR): return 1;
    default: return image_limit(attribute);
  }
}

int as_int(Bytes size) { return static_cast<int>(std::min<uint64_t>(size.count(), INT_MAX)); }

void get_attribute(int* value, CUdevice_attribute attribute, int ordinal) {
  require_device(ordinal);
  require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
  at(value) = device_attribute(attribute, device_index(ordinal));
}

void get_count(int* count) { at(count) = visible_device_count(); }

void get_device(int* device, int ordinal) {
  require_device(ordinal);
  at(device) = ordinal;
}

void write_text(char* buffer, int length, const std::string& text) {
  require(buffer != nullptr && length > 0);
  buffer[text.copy(buffer, length - 1)] = '\0';
}

void get_name(char* name, int length, int ordinal) {
  require_device(ordinal);
  write_text(name, length, the_gpu().title);
}

void get_bus_id(char* id, int length, int ordinal) {
  const std::string whole = identity::bus_id(device_index(ordinal));
  write_text(id, length, whole);
  require(id == whole);
}

void find_by_bus_id(int* device, const char* id) {
  const std::optional<unsigned> index = identity::index_at_bus_id(&at(id));
  require(index.has_value());
  require_device(ordinal_of_device(*index));
  at(device) = ordinal_of_device(*index);
}

void get_uuid(CUuuid* uuid, int ordinal) { at(uuid) = device_uuid(device_index(ordinal)); }

void get_total_memory(size_t* bytes, int ordinal) {
  require_device(ordinal);
  at(bytes) = the_gpu().dram.share(the_gpu().dram.usable).count();
}

void get_compute_capability(int* major, int* minor, int ordinal) {
  get_attribute(major, ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR), ordinal);
  get_attribute(minor, ATTRIBUTE(COMPUTE_CAPABILITY_MINOR), ordinal);
}

const Bindings kBindings{
    bind<get_attribute, Needs::Driver>(API(cuDeviceGetAttribute), API(cudaDeviceGetAttribute)),
    bind<get_count, Needs::Driver>(API(cuDeviceGetCount), API(cudaGetDeviceCount)),
    bind<get_device, Needs::Driver>(API(cuDeviceGet)),
    bind<get_name, Needs::Driver>(API(cuDeviceGetName)),
    bind<get_bus_id, Needs::Driver>(API(cuDeviceGetPCIBusId), API(cudaDeviceGetPCIBusId)),
    bind<find_by_bus_id, Needs::Driver>(API(cuDeviceGetByPCIBusId), API(cudaDeviceGetByPCIBusId)),
    bind<get_uuid, Needs::Driver>(API(cuDeviceGetUuid), "cuDeviceGetUuid"),
    bind<get_total_memory, Needs::Driver>(API(cuDeviceTotalMem)),
    bind<get_compute_capability, Needs::Driver>("cuDeviceComputeCapability"),
};

}  // namespace

int device_attribute(CUdevice_attribute attribute, unsigned index) {
  const gpu::Description& gpu = the_gpu();
  const gpu::Limits& limits = gpu.limits;
  switch (attribute) {
    case ATTRIBUTE(MAX_THREADS_PER_BLOCK):
    case ATTRIBUTE(MAX_BLOCK_DIM_X):
    case ATTRIBUTE(MAX_BLOCK_DIM_Y): return limits.threads_per_block;
    case ATTRIBUTE(PCI_BUS_ID): return identity::bus_of(index);
    case ATTRIBUTE(MAX_BLOCK_DIM_Z): return limits.block_depth;
    case ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK): return as_int(limits.shared_per_block);
    case ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN):
      return as_int(std::max(limits.shared_per_block, limits.shared_per_block_optin));
    case ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR): return as_int(gpu.shared.size);
    case ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK): return as_int(gpu.shared.reserved_per_block);
    case ATTRIBUTE(TOTAL_CONSTANT_MEMORY): return as_int(limits.constant);
    case ATTRIBUTE(MAX_REGISTERS_PER_BLOCK):
    case ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR): return gpu.registers_per_unit();
    case ATTRIBUTE(CLOCK_RATE): return static_cast<int>(gpu.clock.count() * kKilohertzPerMegahertz);
    case ATTRIBUTE(MEMORY_CLOCK_RATE):
      // Programs work the bandwidth out as two transfers a clock on each pin.
      return static_cast<int>(gpu.dram.bandwidth.count() * 1e6 * CHAR_BIT /
                              std::max(gpu.dram.pins, 1U) / 2);
    case ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH): return gpu.dram.pins;
    case ATTRIBUTE(L2_CACHE_SIZE):
      return as_int(gpu.l2.size);
      // Requests to keep data in the L2 are accepted as hints, and timing ignores them.
    case ATTRIBUTE(MAX_PERSISTING_L2_CACHE_SIZE):
      return limits.compute_major >= 8 ? as_int(gpu.l2.size * 5 / 8) : 0;
    case ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE):
      return limits.compute_major >= 8 ? as_int(kMiB * 128) : 0;
    case ATTRIBUTE(MEM_SYNC_DOMAIN_COUNT): return limits.compute_major >= 9 ? 4 : 1;
    case ATTRIBUTE(ECC_ENABLED): return gpu.dram.kind.starts_with("HBM") ? 1 : 0;
    case ATTRIBUTE(MULTIPROCESSOR_COUNT): return gpu.units;
    case ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR): return gpu.threads_per_unit();
    case ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR): return gpu.unit.blocks;
    case ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR): return limits.compute_major;
    case ATTRIBUTE(COMPUTE_CAPABILITY_MINOR): return limits.compute_minor;
    case ATTRIBUTE(CLUSTER_LAUNCH):
    case ATTRIBUTE(TENSOR_MAP_ACCESS_SUPPORTED): return limits.compute_major >= 9 ? 1 : 0;
    case ATTRIBUTE(COOPERATIVE_LAUNCH): return limits.cooperative_launch ? 1 : 0;
    case ATTRIBUTE(INTEGRATED): return gpu.host.pcie_generation == 0 ? 1 : 0;
    case ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO): {
      const double doubles = gpu.lanes(gpu::PipeKind::Fp64);
      return doubles > 0 ? static_cast<int>(gpu.fp32_lanes() / doubles) : 0;
    }
    default: return fixed_attribute(attribute);
  }
}

CUuuid device_uuid(unsigned index) {
  CUuuid uuid{};
  const std::string digits = identity::uuid_digits(index);
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    uuid.bytes[i] = static_cast<char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  }
  return uuid;
}

}  // namespace warpglass::api
