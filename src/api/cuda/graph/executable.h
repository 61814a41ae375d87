#pragma once

#include "api/cuda/graph/plan.h"

namespace warpglass::api {

/// An instantiated graph.
struct Executable {
  std::shared_ptr<Graph> graph;  ///< A private copy.
  uint64_t flags = 0;
  std::shared_ptr<const Plan> plan;  ///< Null until it is launched, and after each change.
  device::TaskRef last_launch;       ///< Each launch waits for the one before, in any stream.
};

using Executables = Registry<Executable, CUDA_ERROR_INVALID_VALUE>;

/// An executable graph's copy of a node, to be changed.
Node& node_to_update(Executable* executable, Node* original);

/// Gives the nodes of `graph` the parameters of their counterparts in `model`. If that cannot be
/// done, it changes nothing, says why in `result` and refuses.
void update_graph(Graph& graph, const Graph& model, uint64_t instantiation_flags,
                  CUgraphExecUpdateResultInfo& result);

/// Whether an executable graph's copy or fill can become the other.
bool has_same_shape(const Operation& before, const Operation& after);

}  // namespace warpglass::api
