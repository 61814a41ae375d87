#pragma once

#include "api/cuda/graph/graph.h"

namespace warpglass::api {

/// A graph laid out for running. It never changes, so a launch that is under way is safe from
/// updates to its graph. The nodes are spread over streams in such a way that only the edges order
/// them: `check` can then see a missing edge, and `profile` lets branches overlap.
class Plan {
 public:
  /// The graph must have no cycle.
  explicit Plan(Graph& graph);

  /// To be called within a submission.
  static void submit(const std::shared_ptr<const Plan>& plan, device::Stream& queue);

 private:
  struct Step {
    Operation operation;
    size_t branch = 0;          ///< 0 is the stream that the graph is launched into.
    std::vector<size_t> after;  ///< The steps in other branches that it waits for.
    std::vector<std::shared_ptr<const Plan>> inner;
  };

  static void submit_step(const Step& step, device::Stream& queue);
  static void submit_conditional(const Step& step, device::Stream& queue);

  std::vector<Step> steps_;
  std::vector<uint64_t> branches_;
  std::vector<std::shared_ptr<Condition>> conditions_;
  std::vector<std::shared_ptr<UserObject>> user_objects_;
};

}  // namespace warpglass::api
