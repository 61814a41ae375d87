#pragma once

#include "api/cuda/graph/graph.h"

// A graph's allocation keeps its address for good. It is the program's from a launch until it is
// freed, and its memory can be reached until the graphs' memory is trimmed after that.

namespace warpglass::api {

AllocateOperation make_graph_allocation(const Graph& graph, size_t bytes);
/// Refuses an address that this graph may not free.
FreeOperation make_graph_free(const Graph& graph, CUdeviceptr address);

/// For a stream that is being captured.
CUdeviceptr capture_allocation(Stream& stream, size_t bytes);
void capture_free(Stream& stream, CUdeviceptr address);

/// Before a launch. Refuses if the graph would allocate what is in use, or free what is not.
void prepare_memory(const Graph& graph, bool frees_first);

/// Says that an allocation, which may be a graph's, is free once this task is done.
void note_free(CUdeviceptr address, device::TaskRef task);

}  // namespace warpglass::api
