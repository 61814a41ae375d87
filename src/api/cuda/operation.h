#pragma once

#include <variant>

#include "api/cuda/context.h"
#include "api/cuda/launch_attributes.h"

// What can be put on a stream, as data, so that a graph can hold it and run it again.

namespace warpglass::api {

struct Buffer;
struct Condition;
struct Event;
struct Graph;

struct EmptyOperation {};

struct KernelOperation {
  device::KernelCall call;
  const void* handle = nullptr;  ///< The function as the program named it.
  LaunchAttributes attributes;
};

struct CopyOperation {
  device::Copy copy;
  CUDA_MEMCPY3D described{};
};

struct HostOperation {
  CUhostFn function = nullptr;
  void* data = nullptr;
};

/// Writes of words and waits for them, which have been checked.
struct BatchOperation {
  std::vector<CUstreamBatchMemOpParams> steps;
};

struct WaitOperation {
  std::shared_ptr<Event> event;
};

struct RecordOperation {
  std::shared_ptr<Event> event;
};

struct AllocateOperation {
  std::shared_ptr<Buffer> buffer;
};

struct FreeOperation {
  CUdeviceptr address = 0;
};

/// A rank's part in collectives. Each run of a graph takes the next place in their order.
struct ExchangeOperation {
  std::function<void(device::Stream& queue)> submit;
};

// The last two are only ever in a graph.

struct ChildOperation {
  std::shared_ptr<Graph> graph;
};

struct ConditionalOperation {
  std::shared_ptr<Condition> condition;
  CUgraphConditionalNodeType type;
  std::vector<std::shared_ptr<Graph>> bodies;
  std::shared_ptr<std::vector<CUgraph>> handles;  ///< Of the bodies, for the program to read.
};

using Operation =
    std::variant<EmptyOperation, KernelOperation, CopyOperation, device::Fill, device::LibraryCall,
                 HostOperation, BatchOperation, WaitOperation, RecordOperation, AllocateOperation,
                 FreeOperation, ExchangeOperation, ChildOperation, ConditionalOperation>;

/// Submits it to the device or, if the stream is being captured, adds it to the graph.
void enqueue(Stream& stream, Operation operation);

/// Submits one that holds no graph.
void submit(device::Stream& queue, Operation operation);

/// A launch, checked against the GPU's limits. The parameters come from `arguments` or `extra`.
KernelOperation make_launch(const void* function, exec::Dim3 grid, exec::Dim3 block,
                            size_t dynamic_shared, void** arguments, void** extra = nullptr);

/// Refuses if the launch cannot have these.
void apply_attributes(KernelOperation& launch, LaunchAttributes attributes);

BatchOperation make_batch(const CUstreamBatchMemOpParams* steps, unsigned count, unsigned flags);
void submit_batch(device::Stream& queue, const BatchOperation& batch);

}  // namespace warpglass::api
