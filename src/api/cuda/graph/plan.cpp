#include "api/cuda/graph/plan.h"

#include <cstring>

#include "api/cuda/memory/buffer.h"

namespace warpglass::api {
namespace {

/// Which body is to run now, if any.
std::optional<size_t> chosen_body(const ConditionalOperation& conditional, bool has_run) {
  unsigned value = 0;
  std::memcpy(&value, conditional.condition->word->allocation->host, sizeof value);
  if (conditional.type == CU_GRAPH_COND_TYPE_WHILE)
    return value != 0 ? std::optional<size_t>(0) : std::nullopt;
  if (has_run) return std::nullopt;
  if (conditional.type == CU_GRAPH_COND_TYPE_IF) return value != 0 ? 0 : 1;
  return value;
}

void reset(const Condition& condition, device::Stream& queue) {
  if (!condition.initial) return;
  const exec::AllocationRef& word = condition.word->allocation;
  const std::string bytes(reinterpret_cast<const char*>(&*condition.initial), sizeof(unsigned));
  device_of(queue).fill(
      queue,
      {{.address = word->address, .host = word->host, .allocation = word}, {bytes.size()}, bytes});
}

}  // namespace

Plan::Plan(Graph& graph) : conditions_(graph.conditions), user_objects_(graph.user_objects) {
  std::unordered_map<const Node*, size_t> step_of;
  std::vector<size_t> last_steps;  // Of each branch.
  for (Node* node : graph.in_order()) {
    // It continues a branch that ends in one of its dependencies, or else starts one.
    Step step{.branch = last_steps.size()};
    bool may_start_early = false;
    for (size_t edge = 0; edge < node->dependencies.nodes.size(); ++edge) {
      const size_t before = step_of.at(node->dependencies.nodes[edge]);
      const size_t branch = steps_[before].branch;
      if (step.branch == last_steps.size() && last_steps[branch] == before) {
        step.branch = branch;
        may_start_early =
            node->dependencies.edges[edge].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
      } else {
        step.after.push_back(before);
      }
    }
    if (node->is_enabled) step.operation = node->operation;
    if (auto* kernel = std::get_if<KernelOperation>(&step.operation))
      kernel->call.may_start_early = may_start_early;
    for (const auto& inner : node->inner_graphs()) {
      const auto plan = std::make_shared<Plan>(*inner);
      // A condition is given its first value once for each launch, wherever it was made.
      std::ranges::move(std::exchange(plan->conditions_, {}), std::back_inserter(conditions_));
      step.inner.push_back(plan);
    }

    last_steps.resize(std::max(last_steps.size(), step.branch + 1));
    last_steps[step.branch] = step_of[node] = steps_.size();
    steps_.push_back(std::move(step));
  }
  while (graph.branches.size() + 1 < last_steps.size())
    graph.branches.push_back(the_device().make_stream().id);
  branches_ = graph.branches;
}

void Plan::submit(const std::shared_ptr<const Plan>& plan, device::Stream& queue) {
  for (const auto& condition : plan->conditions_) reset(*condition, queue);
  const device::TaskRef start = the_device().mark(queue);
  std::vector<device::Stream> branches;
  for (const uint64_t id : plan->branches_)
    branches.push_back({.id = id, .device = queue.device, .last = start});

  std::vector<device::TaskRef> ends;
  for (const Step& step : plan->steps_) {
    device::Stream& branch = step.branch == 0 ? queue : branches[step.branch - 1];
    for (const size_t before : step.after) branch.awaited.push_back(ends[before]);
    submit_step(step, branch);
    if (!branch.awaited.empty()) the_device().mark(branch);
    ends.push_back(branch.last);
  }
  for (const device::Stream& branch : branches) queue.awaited.push_back(branch.last);
  the_device().mark(queue, plan);
}

void Plan::submit_step(const Step& step, device::Stream& queue) {
  if (std::holds_alternative<ConditionalOperation>(step.operation)) {
    submit_conditional(step, queue);
  } else if (std::holds_alternative<ChildOperation>(step.operation)) {
    submit(step.inner.front(), queue);
  } else {
    api::submit(queue, step.operation);
  }
}

void Plan::submit_conditional(const Step& step, device::Stream& queue) {
  // The plan, and so the step, lives until the launch has ended.
  the_device().unfold(
      queue,
      [&step, id = queue.id, index = queue.device, has_run = false]() mutable -> device::TaskRef {
        const auto& conditional = std::get<ConditionalOperation>(step.operation);
        const std::optional<size_t> body = chosen_body(conditional, std::exchange(has_run, true));
        if (device_at(index).fault() || !body || *body >= step.inner.size()) return nullptr;
        // The rest of the stream waits for this task, so the body can go by the same number.
        device::Stream own{.id = id, .device = index};
        submit(step.inner[*body], own);
        return own.last;
      });
}

}  // namespace warpglass::api
