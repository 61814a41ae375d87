// Address ranges and physical memory that a program puts together itself.

#include "api/cuda/memory/virtual_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <span>

#include "api/cuda/memory/buffer.h"
#include "api/cuda/memory/location.h"
#include "api/cuda/memory/pool.h"
#include "api/entry/binding.h"
#include "device/links.h"
#include "support/shared_file.h"

namespace warpglass::api {
namespace {

constexpr size_t kGranularity = 2 << 20;
/// How the file of physical memory is named, for the process that imports it.
constexpr const char* kHostLabel = "warpglass-host";

std::string label_for(unsigned device) { return fmt::format("warpglass-device-{}", device); }

using Physicals = Registry<Physical, CUDA_ERROR_INVALID_VALUE>;
using Mappings = std::map<CUdeviceptr, Mapping>;

Mappings& mappings() {
  static auto& by_start = *new Mappings;
  return by_start;
}

/// Start to length.
std::map<CUdeviceptr, size_t>& reservations() {
  static auto& by_start = *new std::map<CUdeviceptr, size_t>;
  return by_start;
}

exec::Memory& memory() { return the_device().memory(); }

void require_granular(size_t bytes) { require(bytes > 0 && bytes % kGranularity == 0); }

/// The starts of the mappings in a range, which must not cut one.
std::vector<CUdeviceptr> mappings_in(CUdeviceptr address, size_t bytes) {
  require_granular(bytes);
  require(find_reservation(address) && bytes <= UINT64_MAX - address);
  for (const CUdeviceptr edge : {address, address + bytes})
    require(find_mapping(edge) == nullptr || mappings().contains(edge));
  std::vector<CUdeviceptr> starts;
  std::for_each(mappings().lower_bound(address), mappings().lower_bound(address + bytes),
                [&](const auto& entry) { starts.push_back(entry.first); });
  return starts;
}

void reserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr wanted,
             uint64_t flags) {
  require_granular(bytes);
  require(std::popcount(alignment) <= 1 && wanted % kGranularity == 0 && flags == 0);
  require(address != nullptr);
  *address = memory().reserve_range(Bytes(bytes), Bytes(alignment), wanted);
  require(*address != 0, CUDA_ERROR_OUT_OF_MEMORY);
  reservations()[*address] = bytes;
}

void release_range(CUdeviceptr address, size_t bytes) {
  const auto found = reservations().find(address);
  require(found != reservations().end() && found->second == bytes &&
          memory().release_range(address));
  reservations().erase(found);
}

/// Compression changes only how fast the memory is.
void check(const CUmemAllocationProp& properties) {
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED);
  if (is_device(properties.location)) require_device(properties.location.id);
  require(exists(properties.location) && properties.win32HandleMetaData == nullptr);
  check_handle_types(properties.requestedHandleTypes, properties.location);
  require((properties.requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC) == 0,
          CUDA_ERROR_NOT_PERMITTED);
  require(properties.allocFlags.compressionType <= CU_MEM_ALLOCATION_COMP_GENERIC &&
          std::ranges::all_of(properties.allocFlags.reserved, std::logical_not()));
  if ((properties.allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL) != 0)
    fail<Unsupported>("{}: the tiles of sparse arrays are not supported", current_call().name);
}

void create(Physical** handle, size_t bytes, const CUmemAllocationProp* properties,
            uint64_t flags) {
  require_granular(bytes);
  require(flags == 0 && handle != nullptr);
  check(at(properties));
  const bool is_on_host = is_host(properties->location);
  const unsigned device = is_on_host ? selected_device() : device_index(properties->location.id);
  exec::Memory& owner = device_at(device).memory();
  if (!is_on_host && Bytes(bytes) > owner.capacity() - owner.used()) trim_all_pools();
  auto physical =
      owner.create_physical(Bytes(bytes), is_on_host, is_on_host ? kHostLabel : label_for(device));
  require(physical != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  *handle = Physicals::create(std::move(physical), bytes, *properties);
}

void export_descriptor(int* descriptor, Physical* handle, unsigned type, uint64_t flags) {
  const Physical& physical = Physicals::get(handle);
  require(descriptor != nullptr && flags == 0);
  require_descriptor_type(type, physical.properties.requestedHandleTypes);
  *descriptor = ::fcntl(exec::Memory::file_of(*physical.memory), F_DUPFD_CLOEXEC, 0);
  require(*descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
}

void import_descriptor(Physical** handle, intptr_t given, unsigned type) {
  require(handle != nullptr);
  require_descriptor_type(type, type);
  Descriptor file(::fcntl(static_cast<int>(given), F_DUPFD_CLOEXEC, 0));
  const std::string label = memory_file_label(::getpid(), file.get());
  const bool is_on_host = label == kHostLabel;
  unsigned device = is_on_host ? selected_device() : 0;
  while (!is_on_host && device < device_count() && label != label_for(device)) ++device;
  struct stat status{};
  require(device < device_count() && ::fstat(file.get(), &status) == 0, CUDA_ERROR_UNKNOWN);
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location = is_on_host
                            ? CUmemLocation{CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}
                            : CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, ordinal_of_device(device)};
  const auto bytes = static_cast<size_t>(status.st_size);
  *handle = Physicals::create(
      device_at(device).memory().adopt_physical(file.release(), Bytes(bytes), device), bytes,
      properties);
}

void release(Physical* handle) {
  if (--Physicals::get(handle).handles == 0) Physicals::remove(handle);
}

void retain(Physical** handle, CUdeviceptr address) {
  require(handle != nullptr);
  *handle = Physicals::add(at(find_mapping(address)).physical);
  ++(*handle)->handles;
}

void map(CUdeviceptr address, size_t bytes, size_t offset, Physical* handle, uint64_t flags) {
  require(bytes > 0 && address % kGranularity == 0 && flags == 0);
  auto physical = Physicals::share(handle);
  // As on a GPU, physical memory can only be mapped whole.
  require(offset == 0 && bytes == physical->bytes, CUDA_ERROR_NOT_SUPPORTED);
  require(memory().map(address, Bytes(bytes), physical->memory, Bytes(0)) != nullptr);
  memory().set_rights(address, exec::Rights::None);
  mappings().emplace(address, Mapping{std::move(physical)});
}

void unmap(CUdeviceptr address, size_t bytes) {
  the_device().synchronise();
  for (const CUdeviceptr start : mappings_in(address, bytes)) {
    memory().free(start);
    mappings().erase(start);
  }
}

void set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* list, size_t count) {
  require(list != nullptr && count > 0);
  const std::vector<CUdeviceptr> starts = mappings_in(address, bytes);
  size_t mapped = 0;
  bool is_all_on_host = true;
  for (const CUdeviceptr start : starts) {
    const Physical& physical = *mappings().at(start).physical;
    mapped += physical.bytes;
    is_all_on_host = is_all_on_host && is_host(physical.properties.location);
  }
  require(mapped == bytes);
  for (const CUmemAccessDesc& access : std::span(list, count)) {
    rights_of(access.flags);
    require(is_host(access.location) || exists(access.location));
    require(is_device(access.location) || is_all_on_host, CUDA_ERROR_NOT_SUPPORTED);
    if (!is_device(access.location) || device::allows_peers(the_gpu())) continue;
    for (const CUdeviceptr start : starts) {
      const CUmemLocation holder = mappings().at(start).physical->properties.location;
      require(is_host(holder) || holder.id == access.location.id, CUDA_ERROR_INVALID_DEVICE);
    }
  }

  for (const CUmemAccessDesc& access : std::span(list, count)) {
    for (const CUdeviceptr start : starts) {
      if (is_device(access.location)) {
        const unsigned device = device_index(access.location.id);
        mappings().at(start).device_access[device] = access.flags;
        memory().set_rights(start, rights_of(access.flags), device);
      } else {
        mappings().at(start).host_access = access.flags;
        memory().set_host_rights(start, rights_of(access.flags));
      }
    }
  }
}

void get_access(uint64_t* flags, const CUmemLocation* location, CUdeviceptr address) {
  require(is_host(at(location)) || exists(*location), CUDA_ERROR_INVALID_DEVICE);
  require(allocation_at(address) != nullptr);
  at(flags) = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  if (const Mapping* mapping = find_mapping(address))
    *flags = is_device(*location) ? mapping->device_access[device_index(location->id)]
                                  : mapping->host_access;
}

void get_granularity(size_t* bytes, const CUmemAllocationProp* properties, unsigned option) {
  require(properties != nullptr && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  at(bytes) = kGranularity;
}

void get_properties(CUmemAllocationProp* properties, Physical* handle) {
  at(properties) = Physicals::get(handle).properties;
}

const Bindings kBindings{
    bind<reserve, Needs::Driver>(API(cuMemAddressReserve)),
    bind<release_range, Needs::Driver>(API(cuMemAddressFree)),
    bind<create, Needs::Driver>(API(cuMemCreate)),
    bind<export_descriptor, Needs::Driver>(API(cuMemExportToShareableHandle)),
    bind<import_descriptor, Needs::Driver>(API(cuMemImportFromShareableHandle)),
    bind<release, Needs::Driver>(API(cuMemRelease)),
    bind<retain, Needs::Driver>(API(cuMemRetainAllocationHandle)),
    bind<map, Needs::Driver>(API(cuMemMap)),
    bind<unmap, Needs::Driver>(API(cuMemUnmap)),
    bind<set_access, Needs::Driver>(API(cuMemSetAccess)),
    bind<get_access, Needs::Driver>(API(cuMemGetAccess)),
    bind<get_granularity, Needs::Driver>(API(cuMemGetAllocationGranularity)),
    bind<get_properties, Needs::Driver>(API(cuMemGetAllocationPropertiesFromHandle)),
};

}  // namespace

const Mapping* find_mapping(CUdeviceptr address) {
  const auto after = mappings().upper_bound(address);
  if (after == mappings().begin()) return nullptr;
  const auto& [start, mapping] = *std::prev(after);
  return address - start < mapping.physical->bytes ? &mapping : nullptr;
}

std::optional<AddressRange> find_reservation(CUdeviceptr address) {
  const auto after = reservations().upper_bound(address);
  if (after == reservations().begin()) return std::nullopt;
  const auto [start, bytes] = *std::prev(after);
  return address - start < bytes ? std::optional(AddressRange{start, bytes}) : std::nullopt;
}

}  // namespace warpglass::api
