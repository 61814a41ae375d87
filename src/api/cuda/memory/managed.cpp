// Advice on managed memory. It has one copy, which both sides use, so advice moves nothing: it is
// remembered page by page, for the program to read back.

#include "api/cuda/memory/managed.h"

#include "api/cuda/memory/batch.h"
#include "api/cuda/memory/buffer.h"
#include "api/cuda/memory/location.h"
#include "api/cuda/operation.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr CUmemLocation kNowhere{CU_MEM_LOCATION_TYPE_INVALID, CU_DEVICE_INVALID};
constexpr CUmemLocation kHost{CU_MEM_LOCATION_TYPE_HOST, CU_DEVICE_CPU};

/// Pages of one allocation.
struct Range {
  uint64_t allocation;
  uint64_t first;
  uint64_t end;
};

/// A location for each page, as the pages at which it changes.
class PageMap {
 public:
  void set(const Range& range, CUmemLocation location) {
    const CUmemLocation after = of_page(range.end);
    changes_.erase(changes_.lower_bound(range.first), changes_.upper_bound(range.end));
    changes_[range.first] = location;
    changes_[range.end] = after;
  }

  /// Nowhere unless all the pages agree.
  CUmemLocation get(const Range& range) const {
    const CUmemLocation first = of_page(range.first);
    const bool agree =
        std::all_of(changes_.upper_bound(range.first), changes_.lower_bound(range.end),
                    [&](const auto& change) {
                      return change.second.type == first.type && change.second.id == first.id;
                    });
    return agree ? first : kNowhere;
  }

  bool is_set(const Range& range) const { return get(range).type != kNowhere.type; }

 private:
  CUmemLocation of_page(uint64_t page) const {
    const auto after = changes_.upper_bound(page);
    return after == changes_.begin() ? kNowhere : std::prev(after)->second;
  }

  std::map<uint64_t, CUmemLocation> changes_;
};

struct Advice {
  PageMap read_mostly;
  PageMap preferred;
  std::map<int, PageMap> accessed_by_device;  ///< By ordinal.
  PageMap accessed_by_host;
  PageMap prefetched;
};

/// By the allocation's id.
std::map<uint64_t, Advice>& all_advice() {
  static auto& advice = *new std::map<uint64_t, Advice>;
  return advice;
}

Range range_of(CUdeviceptr address, size_t bytes) {
  const auto allocation = allocation_at(address);
  require(allocation && allocation->kind == exec::MemoryKind::Managed && bytes > 0 &&
          allocation->contains(address, bytes));
  const uint64_t offset = address - allocation->address;
  return {allocation->id, offset / kPageBytes, divide_rounding_up(offset + bytes, kPageBytes)};
}

/// As it is read back.
CUmemLocation checked(CUmemLocation location) {
  if (is_current_node(location)) return {location.type, 0};
  require(exists(location));
  return location.type == kHost.type ? kHost : location;
}

/// Before CUDA 13, a location was a device's number or the host's.
CUmemLocation location_of(int ordinal) {
  return ordinal == CU_DEVICE_CPU ? kHost : CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
}

int ordinal_of(CUmemLocation location) {
  return is_host(location) || is_current_node(location) ? CU_DEVICE_CPU : location.id;
}

void note_prefetch(CUdeviceptr address, size_t bytes, CUmemLocation location, Stream& stream) {
  const Range range = range_of(address, bytes);
  if (is_device(location)) require_device(location.id);
  all_advice()[range.allocation].prefetched.set(range, checked(location));
  // It only takes time.
  if (the_session().settings().mode != device::Mode::Profile) return;
  device::Copy copy{.extent = {bytes}, .prefetches_to_device = is_device(location)};
  if (is_device(location)) copy.device = device_index(location.id);
  copy.source = {.address = address, .row_pitch = bytes, .slice_pitch = bytes};
  if (!copy.source.locate(the_device().memory(), copy.extent) || !copy.source.allocation) return;
  copy.destination = copy.source;
  enqueue(stream, CopyOperation{copy});
}

void prefetch(CUdeviceptr address, size_t bytes, CUmemLocation location, unsigned flags,
              Stream* stream) {
  stream_of(stream).forbid_capture();
  require(flags == 0);
  note_prefetch(address, bytes, location, stream_of(stream));
}

void prefetch_to_ordinal(CUdeviceptr address, size_t bytes, int ordinal, Stream* stream) {
  prefetch(address, bytes, location_of(ordinal), 0, stream);
}

/// What a discarded range holds is undefined, so it may as well keep its bytes.
void discard_batch(const CUdeviceptr* starts, const size_t* sizes, size_t count, uint64_t flags,
                   Stream* stream) {
  stream_for_batch(stream);
  require(starts != nullptr && sizes != nullptr && count > 0 && flags == 0);
  for (size_t i = 0; i < count; ++i) range_of(starts[i], sizes[i]);
}

void prefetch_batch(const CUdeviceptr* starts, const size_t* sizes, size_t count,
                    const CUmemLocation* locations, const size_t* firsts, size_t location_count,
                    uint64_t flags, Stream* stream) {
  discard_batch(starts, sizes, count, flags, stream);
  for_each_in_batch(count, locations, firsts, location_count, [&](size_t i, CUmemLocation where) {
    note_prefetch(starts[i], sizes[i], where, stream_of(stream));
  });
}

void advise(CUdeviceptr address, size_t bytes, CUmem_advise kind, CUmemLocation location) {
  forbid_while_capturing();
  const Range range = range_of(address, bytes);
  require(is_device(location) || is_host(location) || is_current_node(location));
  Advice& advice = all_advice()[range.allocation];
  const auto accessor = [&]() -> PageMap& {
    require(exists(location) && (is_device(location) || location.type == kHost.type));
    return is_device(location) ? advice.accessed_by_device[location.id] : advice.accessed_by_host;
  };
  switch (kind) {
    case CU_MEM_ADVISE_SET_READ_MOSTLY: return advice.read_mostly.set(range, kHost);
    case CU_MEM_ADVISE_UNSET_READ_MOSTLY: return advice.read_mostly.set(range, kNowhere);
    case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
      return advice.preferred.set(range, checked(location));
    case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: return advice.preferred.set(range, kNowhere);
    case CU_MEM_ADVISE_SET_ACCESSED_BY: return accessor().set(range, checked(location));
    case CU_MEM_ADVISE_UNSET_ACCESSED_BY: return accessor().set(range, kNowhere);
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void advise_for_ordinal(CUdeviceptr address, size_t bytes, CUmem_advise kind, int ordinal) {
  advise(address, bytes, kind, location_of(ordinal));
}

int read_advice(const Advice& advice, const Range& range, CUmem_range_attribute attribute) {
  const CUmemLocation preferred = advice.preferred.get(range);
  const CUmemLocation prefetched = advice.prefetched.get(range);
  switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: return advice.read_mostly.is_set(range) ? 1 : 0;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: return ordinal_of(preferred);
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: return preferred.type;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID: return preferred.id;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: return ordinal_of(prefetched);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE: return prefetched.type;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: return prefetched.id;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void get_advice(int* values, size_t value_bytes, CUmem_range_attribute attribute,
                CUdeviceptr address, size_t bytes) {
  const Range range = range_of(address, bytes);
  const Advice& advice = all_advice()[range.allocation];
  require(values != nullptr && value_bytes > 0 && value_bytes % sizeof(int) == 0);
  if (attribute != CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
    require(value_bytes == sizeof(int));
    *values = read_advice(advice, range, attribute);
    return;
  }
  std::vector<int> accessors;
  for (const auto& [ordinal, pages] : advice.accessed_by_device) {
    if (pages.is_set(range)) accessors.push_back(ordinal);
  }
  if (advice.accessed_by_host.is_set(range)) accessors.push_back(CU_DEVICE_CPU);
  accessors.resize(value_bytes / sizeof(int), CU_DEVICE_INVALID);
  std::ranges::copy(accessors, values);
}

void get_each_advice(int** values, const size_t* value_bytes,
                     const CUmem_range_attribute* attributes, size_t count, CUdeviceptr address,
                     size_t bytes) {
  require(values != nullptr && value_bytes != nullptr && attributes != nullptr && count > 0);
  for (size_t i = 0; i < count; ++i)
    get_advice(values[i], value_bytes[i], attributes[i], address, bytes);
}

/// The device and the host may use managed memory at once, so what it is attached to is a hint.
void attach(Stream* handle, CUdeviceptr address, size_t bytes, unsigned flags) {
  const Stream& stream = stream_of(handle);
  stream.forbid_capture();
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
          (flags == CU_MEM_ATTACH_SINGLE && !stream.is_legacy()));
  const auto allocation = allocation_at(address);
  require(allocation && allocation->kind == exec::MemoryKind::Managed &&
          allocation->address == address && (bytes == 0 || bytes == allocation->size));
}

const Bindings kBindings{
    bind<prefetch>(API(cuMemPrefetchAsync), API(cudaMemPrefetchAsync), "cudaMemPrefetchAsync_v2"),
    bind<prefetch_to_ordinal>("cuMemPrefetchAsync", "cudaMemPrefetchAsync@12"),
    bind<prefetch_batch>(API(cuMemPrefetchBatchAsync), API(cudaMemPrefetchBatchAsync),
                         API(cuMemDiscardAndPrefetchBatchAsync),
                         API(cudaMemDiscardAndPrefetchBatchAsync)),
    bind<discard_batch>(API(cuMemDiscardBatchAsync), API(cudaMemDiscardBatchAsync)),
    bind<advise>(API(cuMemAdvise), API(cudaMemAdvise), "cudaMemAdvise_v2"),
    bind<advise_for_ordinal>("cuMemAdvise", "cudaMemAdvise@12"),
    bind<get_advice>(API(cuMemRangeGetAttribute), API(cudaMemRangeGetAttribute)),
    bind<get_each_advice>(API(cuMemRangeGetAttributes), API(cudaMemRangeGetAttributes)),
    bind<attach>(API(cuStreamAttachMemAsync), API(cudaStreamAttachMemAsync)),
};

}  // namespace

void forget_advice(const exec::Allocation& allocation) { all_advice().erase(allocation.id); }

}  // namespace warpglass::api
