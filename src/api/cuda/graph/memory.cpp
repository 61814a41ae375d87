#include "api/cuda/graph/memory.h"

#include <algorithm>
#include <set>

#include "api/cuda/memory/buffer.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

/// Graphs take the device's memory in pieces of this size.
constexpr Bytes kGranule = kMiB * 32;

struct GraphAllocation {
  std::weak_ptr<Buffer> buffer;
  const Graph* owner = nullptr;
  bool is_freed_by_owner = false;
  bool is_in_use = false;  ///< From a launch until a trim.
  device::TaskRef last_free;
};

struct GraphMemory {
  std::map<CUdeviceptr, GraphAllocation> allocations;
  // For each device.
  std::array<uint64_t, exec::kMostDevices> used{};  ///< Only a trim lowers it.
  std::array<uint64_t, exec::kMostDevices> most_used{};
};

GraphMemory& graph_memory() {
  static auto& memory = *new GraphMemory;
  return memory;
}

GraphAllocation* find_allocation(CUdeviceptr address) {
  auto& allocations = graph_memory().allocations;
  const auto found = allocations.find(address);
  return found != allocations.end() && !found->second.buffer.expired() ? &found->second : nullptr;
}

uint64_t bytes_in_use(unsigned device) {
  auto& allocations = graph_memory().allocations;
  std::erase_if(allocations, [](const auto& entry) { return entry.second.buffer.expired(); });
  uint64_t bytes = 0;
  for (const auto& [address, allocation] : allocations) {
    const exec::AllocationRef made = allocation.buffer.lock()->allocation;
    if (allocation.is_in_use && made->device == device) bytes += made->size;
  }
  return round_up(bytes, kGranule.count());
}

void trim(int ordinal) {
  const unsigned device = device_index(ordinal);
  for (auto& [address, allocation] : graph_memory().allocations) {
    if (!allocation.is_in_use || allocation.buffer.expired() || find_buffer(address) != nullptr ||
        !is_done(allocation.last_free) || allocation.buffer.lock()->allocation->device != device)
      continue;
    allocation.is_in_use = false;
    the_device().memory().suspend(address);
  }
  graph_memory().used[device] = bytes_in_use(device);
}

bool is_high_mark(int attribute) {
  return attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ||
         attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
}

void get_usage(int ordinal, int attribute, uint64_t* bytes) {
  const unsigned device = device_index(ordinal);
  require(attribute >= 0 && attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  at(bytes) =
      is_high_mark(attribute) ? graph_memory().most_used[device] : graph_memory().used[device];
}

void reset_high_mark(int ordinal, int attribute, uint64_t* bytes) {
  const unsigned device = device_index(ordinal);
  require(is_high_mark(attribute) && at(bytes) == 0);
  graph_memory().most_used[device] = graph_memory().used[device];
}

const Bindings kBindings{
    bind<trim, Needs::Driver>(API(cuDeviceGraphMemTrim), API(cudaDeviceGraphMemTrim)),
    bind<get_usage, Needs::Driver>(API(cuDeviceGetGraphMemAttribute),
                                   API(cudaDeviceGetGraphMemAttribute)),
    bind<reset_high_mark, Needs::Driver>(API(cuDeviceSetGraphMemAttribute),
                                         API(cudaDeviceSetGraphMemAttribute)),
};

}  // namespace

AllocateOperation make_graph_allocation(const Graph& graph, size_t bytes) {
  const auto buffer = make_buffer(bytes, exec::MemoryKind::Device);
  graph_memory().allocations[buffer->allocation->address] = {buffer, &graph};
  return {buffer};
}

FreeOperation make_graph_free(const Graph& graph, CUdeviceptr address) {
  GraphAllocation& allocation = at(find_allocation(address));
  const auto frees_it = [&](const Node* node) {
    const auto* free = std::get_if<FreeOperation>(&node->operation);
    return free != nullptr && free->address == address;
  };
  require(!allocation.is_freed_by_owner &&
          (allocation.owner == &graph || std::ranges::none_of(graph.nodes, frees_it)));
  allocation.is_freed_by_owner = allocation.owner == &graph;
  return {address};
}

CUdeviceptr capture_allocation(Stream& stream, size_t bytes) {
  const AllocateOperation allocate = make_graph_allocation(*stream.capture->graph, bytes);
  enqueue(stream, allocate);
  return allocate.buffer->allocation->address;
}

void capture_free(Stream& stream, CUdeviceptr address) {
  enqueue(stream, make_graph_free(*stream.capture->graph, address));
}

void prepare_memory(const Graph& graph, bool frees_first) {
  if (graph_memory().allocations.empty()) return;
  std::set<CUdeviceptr> allocated;
  std::set<CUdeviceptr> freed;
  graph.for_each_node([&](const Node& node) {
    if (const auto* allocate = std::get_if<AllocateOperation>(&node.operation))
      allocated.insert(allocate->buffer->allocation->address);
    if (const auto* free = std::get_if<FreeOperation>(&node.operation)) freed.insert(free->address);
  });
  for (const CUdeviceptr address : allocated) {
    if (frees_first || find_buffer(address) == nullptr) continue;
    refuse(CUDA_ERROR_INVALID_VALUE,
           "a graph was not launched: memory that it allocated last time has not been freed");
  }
  for (const CUdeviceptr address : freed) {
    if (allocated.contains(address) || find_buffer(address) != nullptr) continue;
    refuse(CUDA_ERROR_INVALID_VALUE,
           "a graph was not launched: it would free memory that is not allocated");
  }
  for (const CUdeviceptr address : allocated) {
    if (!std::exchange(find_allocation(address)->is_in_use, true))
      the_device().memory().revive(address);
  }
  if (allocated.empty()) return;
  GraphMemory& memory = graph_memory();
  for (unsigned device = 0; device < device_count(); ++device) {
    memory.used[device] = std::max(memory.used[device], bytes_in_use(device));
    memory.most_used[device] = std::max(memory.most_used[device], memory.used[device]);
  }
}

void note_free(CUdeviceptr address, device::TaskRef task) {
  if (GraphAllocation* allocation = find_allocation(address))
    allocation->last_free = std::move(task);
}

}  // namespace warpglass::api
