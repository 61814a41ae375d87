// Address ranges, physical memory, mappings and their access rights.

#include "allocations.h"

constexpr size_t kPage = 2 * kMiB;
enum { kNone = 0, kRead = 1, kReadWrite = 3 };
enum { kDevice = 1, kHost, kNode };

using Handle = CUmemGenericAllocationHandle;

CUmemAllocationProp properties_of(int location = kDevice, int id = 0, int type = 1) {
  return {CUmemAllocationType(type), {}, {CUmemLocationType(location), id}};
}

int create(const CUmemAllocationProp& properties, size_t bytes = kPage, uint64_t flags = 0) {
  Handle handle = 0;
  return cuMemCreate(&handle, bytes, &properties, flags);
}

Handle physical(size_t pages = 1, int location = kDevice) {
  const CUmemAllocationProp properties = properties_of(location);
  Handle handle = 0;
  CHECK(cudaFree(nullptr));
  CHECK(cuMemCreate(&handle, pages * kPage, &properties, 0));
  return handle;
}

CUdeviceptr reserved(size_t pages) {
  CUdeviceptr start = 0;
  CHECK(cudaFree(nullptr));
  CHECK(cuMemAddressReserve(&start, pages * kPage, 0, 0, 0));
  return start;
}

int grant(CUdeviceptr start, size_t bytes, int flags, int location = kDevice, int id = 0) {
  const CUmemAccessDesc access{{CUmemLocationType(location), id}, CUmemAccess_flags(flags)};
  return cuMemSetAccess(start, bytes, &access, 1);
}

int rights(CUdeviceptr place, int location = kDevice, int id = 0) {
  const CUmemLocation where{CUmemLocationType(location), id};
  unsigned long long flags = 99;
  const int status = cuMemGetAccess(&flags, &where, place);
  return status != 0 ? -status : static_cast<int>(flags);
}

/// Mappings of a page each, side by side, that start with the byte 5 and have these rights.
char* mapped(std::initializer_list<int> all_flags) {
  const CUdeviceptr start = reserved(all_flags.size() + 1);
  CUdeviceptr next = start;
  for (const int flags : all_flags) {
    CHECK(cuMemMap(next, kPage, 0, physical(), 0));
    CHECK(grant(next, kPage, kReadWrite));
    CHECK(kernel_stores(pointer(next), 5));
    CHECK(grant(next, kPage, flags));
    next += kPage;
  }
  return pointer(start);
}

void reserving() {
  CUdeviceptr start = 0;
  CHECK(cudaFree(nullptr));
  SHOW_EACH(cuMemAddressReserve(&start, x, 0, 0, 0), 0, 100, 4096, 65536, kPage, 1LL << 40,
            1LL << 60);
  SHOW_EACH(cuMemAddressReserve(&start, kPage, x, 0, 0), 1, 3, 4096, 3 * kPage, 1 << 30);
  SHOW(start % (1 << 30));
  SHOW_EACH(cuMemAddressReserve(&start, kPage, 0, x, 0), 1, 4096, kPage);
  SHOW(cuMemAddressReserve(&start, kPage, 0, 0, 1));
  SHOW(cuMemAddressReserve(nullptr, kPage, 0, 0, 0));
  const CUdeviceptr first = reserved(64);
  SHOW_EACH(cuMemAddressFree(first, x), 0, kPage, 65 * kPage);
  SHOW(cuMemAddressFree(first + kPage, kPage));
  SHOW(cuMemAddressFree(0, kPage));
  SHOW(cuMemAddressFree(first, 64 * kPage));
  SHOW(cuMemAddressFree(first, 64 * kPage));
  // A range grows by asking for the addresses that follow it.
  SHOW_WITH(cuMemAddressReserve(&start, 16 * kPage, 0, first, 0), start == first);
  SHOW_WITH(cuMemAddressReserve(&start, 16 * kPage, 0, first + 16 * kPage, 0), start - first);
  SHOW_WITH(cuMemAddressReserve(&start, kPage, 0, first, 0), start == first);
  SHOW(cuMemMap(first + 15 * kPage, 2 * kPage, 0, physical(2), 0));
}

void creating() {
  CHECK(cudaFree(nullptr));
  size_t bytes = 0;
  const auto granularity = [&](const CUmemAllocationProp& properties, int option) {
    const int status = cuMemGetAllocationGranularity(&bytes, &properties,
                                                     CUmemAllocationGranularity_flags(option));
    return status != 0 ? -status : static_cast<long long>(bytes);
  };
  SHOW_EACH(create(properties_of(x / 10, x % 10)), 0, 10, 19, 20, 29, 30, 39, 40, 50);
  SHOW_EACH(granularity(properties_of(x / 10, x % 10), 0), 0, 10, 19, 20, 30, 39, 40, 50);
  SHOW_EACH(create(properties_of(kDevice, 0, x)), 0, 2, 3);
  SHOW_EACH(granularity(properties_of(kDevice, 0, x), 0), 0, 2, 3);
  SHOW_EACH(granularity(properties_of(), x), 1, 2);
  SHOW(cuMemGetAllocationGranularity(&bytes, nullptr, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  SHOW_EACH(create(properties_of(), x), 0, kMiB, 1LL << 40);
  SHOW(create(properties_of(), kPage, 1));
  const auto with = [](int location, auto change) {
    CUmemAllocationProp properties = properties_of(location);
    change(properties);
    return create(properties);
  };
  using Handles = CUmemAllocationHandleType;
  SHOW_EACH(with(kDevice, [=](auto& p) { p.requestedHandleTypes = Handles(x); }), 1, 2, 4, 8, 16);
  SHOW_EACH(with(x, [](auto& p) { p.requestedHandleTypes = Handles(1); }), kHost, kNode);
  SHOW(with(kDevice, [](auto& p) { p.win32HandleMetaData = &p; }));
  SHOW_EACH(with(kDevice, [=](auto& p) { p.allocFlags.compressionType = x; }), 1, 2);
  SHOW_EACH(with(kDevice, [=](auto& p) { p.allocFlags.usage = x; }), 2, 4);
  SHOW(with(kDevice, [](auto& p) { p.allocFlags.gpuDirectRDMACapable = 1; }));
  SHOW(with(kDevice, [](auto& p) { p.allocFlags.reserved[1] = 1; }));
  CUmemAllocationProp found{};
  SHOW_WITH(cuMemGetAllocationPropertiesFromHandle(&found, physical(1, kNode)),
            found.location.type);
  SHOW(cuMemGetAllocationPropertiesFromHandle(&found, 0));
  SHOW(cuMemRelease(0));
}

void mapping() {
  const CUdeviceptr start = reserved(8);
  const Handle two = physical(2);
  Handle retained = 0;
  const auto map = [&](size_t at, size_t bytes, size_t offset, uint64_t flags = 0) {
    const int status = cuMemMap(start + at, bytes, offset, two, flags);
    if (status == 0) CHECK(cuMemUnmap(start + at, bytes));
    return status;
  };
  SHOW_EACH(map(0, x, 0), 0, kMiB, kPage, 2 * kPage, 3 * kPage);
  SHOW_EACH(map(0, kPage, x), 4096, kPage, 2 * kPage);
  SHOW_EACH(map(x, 2 * kPage, 0), 4096, 6 * kPage);
  SHOW(map(0, 2 * kPage, 0, 1));
  SHOW(cuMemMap(address(device_bytes(2 * kPage)), 2 * kPage, 0, two, 0));
  show_pointer("reserved", pointer(start));
  SHOW(grant(start, kPage, kReadWrite));
  SHOW(rights(start));
  SHOW(cuMemUnmap(start, kPage));
  SHOW(cuMemRetainAllocationHandle(&retained, pointer(start)));
  CHECK(cuMemMap(start, 2 * kPage, 0, two, 0));
  CHECK(cuMemMap(start + 2 * kPage, kPage, 0, physical(), 0));
  show_pointer("without rights", pointer(start) + 8);
  SHOW(map(kPage, 2 * kPage, 0));
  SHOW_EACH(grant(start, x, kReadWrite), 0, 4096, kPage, 2 * kPage, 3 * kPage, 4 * kPage);
  SHOW(grant(start + kPage, kPage, kReadWrite));
  SHOW_EACH(grant(start, 2 * kPage, x), 0, 2, 4, 1);
  show_pointer("read-only", pointer(start) + 8);
  show_pointer("second", pointer(start) + 2 * kPage);
  SHOW_EACH(grant(start, 2 * kPage, kRead, x / 10, x % 10), 0, 19, 20, 30, 40, 50);
  SHOW_EACH(cuMemSetAccess(start, 2 * kPage, nullptr, x), 0, 1);
  SHOW_EACH(rights(start + x), 0, 8, kPage, 2 * kPage);
  SHOW_EACH(rights(start, x / 10, x % 10), 0, 19, 30, 40);
  SHOW(rights(address(device_bytes(64))));
  SHOW(grant(address(device_bytes(kPage)), kPage, kRead));
  SHOW(cudaFree(pointer(start)));
  SHOW(cudaFreeAsync(pointer(start), nullptr));
  SHOW_WITH(cuMemRetainAllocationHandle(&retained, pointer(start) + 8), retained == two);
  SHOW(cuMemRetainAllocationHandle(&retained, device_bytes(64)));
  SHOW(cuMemRelease(two));
  SHOW(cuMemRelease(two));
  SHOW(kernel_loads(pointer(start)));
  SHOW(cuMemAddressFree(start, 8 * kPage));
  SHOW_EACH(cuMemUnmap(start, x), 0, 4096, kPage, 4 * kPage);
  SHOW(rights(start));
  SHOW(cuMemUnmap(start, 3 * kPage));
  SHOW(cuMemAddressFree(start, 8 * kPage));
}

void on_the_host() {
  for (const int location : {kHost, kNode}) {
    const CUdeviceptr start = reserved(1);
    CHECK(cuMemMap(start, kPage, 0, physical(1, location), 0));
    SHOW_EACH(rights(start, x), kDevice, kHost, kNode);
    SHOW_EACH(grant(start, kPage, kRead, x), kHost, kNode);
    SHOW_EACH(grant(start, kPage, kReadWrite, x), kHost, kNode, 4);
    SHOW_EACH(rights(start, x), kDevice, kHost, kNode);
    *pointer(start) = 3;
    show_pointer("for the host alone", pointer(start));
    SHOW(grant(start, kPage, kReadWrite));
    show_pointer("for both", pointer(start));
    SHOW(kernel_loads(pointer(start)));
    SHOW(kernel_stores(pointer(start)));
    SHOW(*pointer(start));
    SHOW(cudaMemcpy(device_bytes(4), pointer(start), 4, cudaMemcpyHostToDevice));
    SHOW(cuMemUnmap(start, kPage));
  }
}

void load_without_rights() { SHOW(kernel_loads(mapped({kNone}))); }

void store_to_read_only() {
  char* memory = mapped({kRead});
  SHOW(kernel_loads(memory));
  SHOW(kernel_stores(memory));
}

void store_past_the_mapping() { SHOW(kernel_stores(mapped({kReadWrite}) + kPage)); }

void load_after_unmapping() {
  char* memory = mapped({kReadWrite});
  CHECK(cuMemUnmap(address(memory), kPage));
  SHOW(kernel_loads(memory));
}

void rights_come_back() {
  char* memory = mapped({kNone, kReadWrite});
  CHECK(grant(address(memory), kPage, kReadWrite));
  SHOW(kernel_loads(memory));
  SHOW(cudaMemset(memory + kPage - 4, 1, 8));
  SHOW(cudaMemcpy(memory + kPage - 8, device_bytes(16), 16, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemset(memory + 2 * kPage - 4, 1, 8));
}

/// A copy to or from the second of two mappings, or across both.
template <int kRights, int kCall>
void transfer() {
  char* second = mapped({kReadWrite, kRights}) + kPage;
  char host[8] = {};
  if (kCall == 0) SHOW(cudaMemcpy(host, second, 8, cudaMemcpyDeviceToHost));
  if (kCall == 1) SHOW(cudaMemcpy(second, host, 8, cudaMemcpyHostToDevice));
  if (kCall == 2) SHOW(cudaMemset(second, 0, 8));
  if (kCall == 3) SHOW(cudaMemcpy(second - 4, host, 8, cudaMemcpyHostToDevice));
  SHOW(cudaDeviceSynchronize());
}

void counted_alone() {
  const CUdeviceptr start = reserved(50);
  const long long before = free_mebibytes();
  const Handle handle = physical(50);
  physical(50, kHost);
  SHOW((before - free_mebibytes()) / 10);
  CHECK(cuMemMap(start, 50 * kPage, 0, handle, 0));
  CHECK(cuMemRelease(handle));
  SHOW((before - free_mebibytes()) / 10);
  CHECK(cuMemUnmap(start, 50 * kPage));
  SHOW((before - free_mebibytes()) / 10);
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(reserving),
                          TOPIC(creating),
                          TOPIC(mapping),
                          TOPIC(on_the_host),
                          TOPIC(load_without_rights),
                          TOPIC(store_to_read_only),
                          TOPIC(store_past_the_mapping),
                          TOPIC(load_after_unmapping),
                          TOPIC(rights_come_back),
                          {"copy_from_barred", transfer<kNone, 0>},
                          {"copy_to_barred", transfer<kNone, 1>},
                          {"fill_barred", transfer<kNone, 2>},
                          {"copy_into_barred", transfer<kNone, 3>},
                          {"copy_from_read_only", transfer<kRead, 0>},
                          {"copy_to_read_only", transfer<kRead, 1>},
                          {"fill_read_only", transfer<kRead, 2>},
                          {"copy_into_read_only", transfer<kRead, 3>},
                          TOPIC(counted_alone)});
}
