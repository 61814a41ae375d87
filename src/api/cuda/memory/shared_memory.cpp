// Allocations and pools that other processes open.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "api/cuda/memory/location.h"
#include "api/cuda/memory/pool.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"
#include "device/links.h"
#include "support/shared_file.h"

namespace warpglass::api {
namespace {

using Pools = Registry<Pool, CUDA_ERROR_INVALID_VALUE>;

constexpr uint64_t kMemoryMark = 0x796d'656d'6567'7277;
constexpr uint64_t kPoolMark = 0x6c6f'6f70'6567'7277;

/// What the opaque bytes of a handle or of a pool's exported pointer hold.
struct Handle {
  uint64_t mark = kMemoryMark;
  SharedFile::Name file;
  uint64_t bytes = 0;
  uint64_t device = 0;
  uint64_t pool = 0;  ///< Its token.
};

/// What the file of an exported pool holds.
struct PoolIdentity {
  uint64_t mark = kPoolMark;
  uint64_t token = 0;
  uint64_t device = 0;
};

struct Opened {
  std::weak_ptr<Buffer> buffer;
  unsigned count = 0;
};

/// By the token of the file.
std::map<uint64_t, Opened>& opened() {
  static auto& all = *new std::map<uint64_t, Opened>;
  return all;
}

template <class Opaque>
void write_handle(Opaque& opaque, Buffer& buffer) {
  static_assert(sizeof(Handle) <= sizeof opaque);
  const exec::AllocationRef allocation = buffer.allocation;
  if (buffer.file == nullptr) {
    if (!allocation->has_whole_pages) {
      fail<Unsupported>(
          "{}: an allocation of less than 64 KiB cannot be shared if thousands of others were "
          "live when it was made",
          current_call().name);
    }
    if (!the_system().tasks().wait_until_idle()) {
      the_session().warn(
          "memory was shared while work that waits was running; what that wrote there at the same "
          "moment may be lost");
    }
    // Another thread may have freed or shared it meanwhile.
    require(find_buffer(allocation->address) == &buffer);
  }
  if (buffer.file == nullptr) {
    auto file = std::make_shared<SharedFile>(SharedFile::create(allocation->padded_size));
    exec::Memory::share(*buffer.allocation, *file);
    buffer.file = std::move(file);
  }
  const Handle handle{.file = buffer.file->name(),
                      .bytes = allocation->size,
                      .device = allocation->device,
                      .pool = buffer.pool ? buffer.pool->token : 0};
  opaque = {};
  std::memcpy(&opaque, &handle, sizeof handle);
}

template <class Opaque>
Handle read_handle(const Opaque& opaque) {
  Handle handle;
  std::memcpy(static_cast<void*>(&handle), &opaque, sizeof handle);
  require(handle.mark == kMemoryMark && handle.device < device_count());
  return handle;
}

exec::AllocationRef adopt(const Handle& handle) {
  const std::optional<SharedFile> file = SharedFile::open(handle.file);
  if (!file) {
    refuse(CUDA_ERROR_INVALID_VALUE,
           fmt::format("{}: the memory was freed, or its process has ended", current_call().name));
  }
  auto allocation =
      the_device().memory().adopt(*file, Bytes(handle.bytes), handle.device, current_call().name);
  require(allocation != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  return allocation;
}

void get_handle(CUipcMemHandle* handle, CUdeviceptr address) {
  Buffer& buffer = at(find_buffer(address));
  require(has_ipc_handle(buffer));
  write_handle(at(handle), buffer);
}

void open_handle(CUdeviceptr* address, CUipcMemHandle given, unsigned flags) {
  const Handle handle = read_handle(given);
  require(address != nullptr && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && handle.pool == 0);
  require(handle.file.process != ::getpid(), CUDA_ERROR_INVALID_CONTEXT);
  const unsigned device = current_context().device;
  require(device == handle.device || device::allows_peers(the_gpu()),
          CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  std::erase_if(opened(), [](const auto& entry) { return entry.second.buffer.expired(); });
  Opened& entry = opened()[handle.file.token];
  std::shared_ptr<Buffer> buffer = entry.buffer.lock();
  if (buffer == nullptr) entry.buffer = buffer = std::make_shared<Buffer>(adopt(handle), 0);
  ++entry.count;
  *address = add_buffer(buffer);
  if (device != handle.device || buffer->allocation->grants) {
    for (const uint64_t each : {handle.device, uint64_t{device}})
      buffer->allocation =
          the_device().memory().set_rights(*address, exec::Rights::ReadWrite, each);
  }
}

void close_handle(CUdeviceptr address) {
  const auto entry = std::ranges::find_if(opened(), [&](const auto& each) {
    const auto buffer = each.second.buffer.lock();
    return buffer != nullptr && buffer->allocation->address == address;
  });
  require(entry != opened().end());
  if (--entry->second.count > 0) return;
  opened().erase(entry);
  const auto unmapped_after_work = take_buffer(address);
  synchronise_users_of(*unmapped_after_work->allocation);
}

/// The runtime's flags are narrower than the driver's.
template <class Flags>
void export_pool(int* descriptor, Pool* handle, unsigned type, Flags flags) {
  Pool& pool = Pools::get(handle);
  require(descriptor != nullptr && flags == 0 && !pool.is_imported);
  require_descriptor_type(type, pool.properties.handleTypes);
  if (pool.kind != exec::MemoryKind::Device)
    fail<Unsupported>("{}: only a pool of device memory can be shared", current_call().name);
  const SharedFile file = SharedFile::create(0);
  if (pool.token == 0) pool.token = file.name().token;
  const PoolIdentity identity{.token = pool.token, .device = pool.device()};
  file.write(0, &identity, sizeof identity);
  *descriptor = ::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  require(*descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
}

template <class Flags>
void import_pool(Pool** pool, intptr_t descriptor, unsigned type, Flags flags) {
  require(pool != nullptr && flags == 0);
  require_descriptor_type(type, type);
  PoolIdentity identity;
  require(::pread(static_cast<int>(descriptor), &identity, sizeof identity, 0) == sizeof identity &&
          identity.mark == kPoolMark);
  const int ordinal = ordinal_of_device(identity.device);
  require(ordinal >= 0, CUDA_ERROR_INVALID_DEVICE);
  *pool = Pools::create(CUmemPoolProps{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}});
  (*pool)->token = identity.token;
  (*pool)->is_imported = true;
}

void export_pointer(CUmemPoolPtrExportData* exported, CUdeviceptr address) {
  Buffer& buffer = at(find_buffer(address));
  require(buffer.pool != nullptr && buffer.pool->token != 0 && !buffer.pool->is_imported);
  write_handle(at(exported), buffer);
}

void import_pointer(CUdeviceptr* address, Pool* given, const CUmemPoolPtrExportData* exported) {
  Pool& pool = Pools::get(given);
  const Handle handle = read_handle(at(exported));
  require(address != nullptr && pool.is_imported && handle.pool == pool.token);
  *address = add_buffer(pool.take_in(adopt(handle)));
}

const Bindings kBindings{
    bind<get_handle>(API(cuIpcGetMemHandle), API(cudaIpcGetMemHandle)),
    bind<open_handle>(API(cuIpcOpenMemHandle), API(cudaIpcOpenMemHandle), "cuIpcOpenMemHandle"),
    bind<close_handle>(API(cuIpcCloseMemHandle), API(cudaIpcCloseMemHandle)),
    bind<export_pool<uint64_t>, Needs::Driver>(API(cuMemPoolExportToShareableHandle)),
    bind<export_pool<unsigned>, Needs::Driver>(API(cudaMemPoolExportToShareableHandle)),
    bind<import_pool<uint64_t>, Needs::Driver>(API(cuMemPoolImportFromShareableHandle)),
    bind<import_pool<unsigned>, Needs::Driver>(API(cudaMemPoolImportFromShareableHandle)),
    bind<export_pointer, Needs::Driver>(API(cuMemPoolExportPointer), API(cudaMemPoolExportPointer)),
    bind<import_pointer, Needs::Driver>(API(cuMemPoolImportPointer), API(cudaMemPoolImportPointer)),
};

}  // namespace
}  // namespace warpglass::api
