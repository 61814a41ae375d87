// A list scheduler, which also packs bundles for machines that issue several operations at once.

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

#include "lower/nodes.h"

namespace warpglass::lower {
namespace {

using machine::kGlobalPort;

/// How many ready nodes are considered for each place, which keeps long spans linear.
constexpr size_t kWindow = 96;

/// The slots of the instruction that is being filled.
class Bundle {
 public:
  explicit Bundle(const gpu::Unit& unit) : unit_(unit) {}

  bool accepts(const Node& node) const {
    if (node.is_half && has_lone_half_) return true;
    return taken_ != 0 && node.slots != 0 && slots_for(node) != 0;
  }

  /// Returns the slots that it takes.
  unsigned add(const Node& node, bool joins) {
    if (!joins) taken_ = 0;
    const bool shares_lanes = joins && node.is_half && has_lone_half_;
    has_lone_half_ = node.is_half && !shares_lanes;
    const unsigned slots = node.slots != 0 && !shares_lanes ? slots_for(node) : 0;
    taken_ |= slots;
    return slots;
  }

 private:
  /// A mask of free slots that can hold the node, or 0. Wide operations take aligned runs.
  unsigned slots_for(const Node& node) const {
    const unsigned run = (1U << node.slots) - 1;
    if (unit_.slot_banks && node.slots == 1 && node.home != ptx::kNone) {
      const unsigned bank = 1U << node.home % unit_.slots;
      return (taken_ & bank) == 0 ? bank : 0;
    }
    for (unsigned first = 0; first + node.slots <= unit_.slots; first += node.slots) {
      if ((taken_ & run << first) == 0) return run << first;
    }
    return 0;
  }

  const gpu::Unit& unit_;
  unsigned taken_ = 0;
  bool has_lone_half_ = false;
};

class ListScheduler {
 public:
  ListScheduler(const gpu::Description& gpu, const std::vector<Node>& nodes, unsigned registers)
      : gpu_(gpu), nodes_(nodes), states_(nodes.size()), load_budget_(registers) {
    for (uint32_t id = nodes.size(); id-- > 0;) {
      State& state = states_[id];
      state.missing = nodes[id].inputs.size() + nodes[id].after.size();
      if (state.missing == 0) ready_.insert(id);
      if (nodes[id].loaded_registers != 0) loads_left_.insert(id);
      for (const uint32_t input : nodes[id].inputs) {
        states_[input].users.push_back(id);
        states_[input].leads_to_load |= state.leads_to_load || is_far_load(id);
        raise(input, state.height + latency_between(gpu, nodes[input], nodes[id]));
      }
      for (const uint32_t earlier : nodes[id].after) {
        states_[earlier].followers.push_back(id);
        raise(earlier, state.height + 1);
      }
    }
    for (uint32_t id = 0; id < nodes.size(); ++id) {
      states_[id].users_left = states_[id].users.size();
      if (states_[id].users.empty() && nodes[id].sets_scoreboard) raise(id, nodes[id].latency);
    }
  }

  std::vector<Placement> run() {
    std::vector<Placement> order;
    Bundle bundle(gpu_.unit);
    while (!ready_.empty()) {
      Placement next = choose(bundle, order.size() + 1 == nodes_.size());
      next.slots = bundle.add(nodes_[next.node], next.joins);
      place(next);
      order.push_back(next);
    }
    return order;
  }

 private:
  struct State {
    std::vector<uint32_t> users;
    std::vector<uint32_t> followers;
    size_t missing = 0;
    size_t users_left = 0;
    int64_t height = 0;  ///< The longest chain from here to the span's end.
    int64_t earliest = 0;
    bool leads_to_load = false;  ///< The address or the guard of one from global memory needs it.
  };

  void raise(uint32_t id, int64_t height) {
    states_[id].height = std::max(states_[id].height, height);
  }

  bool is_far_load(uint32_t id) const {
    return nodes_[id].loaded_registers != 0 && nodes_[id].operation.port == kGlobalPort;
  }

  /// An index that other loads wait for may jump the queue for registers, while half are free.
  bool has_room(uint32_t id, uint32_t horizon) const {
    const unsigned registers = nodes_[id].loaded_registers;
    if (registers == 0 || id < horizon) return true;
    return is_far_load(id) && states_[id].leads_to_load &&
           2 * (loaded_ + registers) <= load_budget_;
  }

  bool ends_span(uint32_t id) const {
    const Action action = nodes_[id].operation.action;
    return id + 1 == nodes_.size() &&
           is_among(action, Action::Control, Action::Branch, Action::Barrier);
  }

  int64_t start_of(uint32_t id) const {
    return std::max({now_ + 1, states_[id].earliest, port_free_[nodes_[id].operation.port]});
  }

  /// Loads are given registers in the order of the code; this is the first that finds none.
  uint32_t first_load_without_room() const {
    unsigned loaded = loaded_;
    for (const uint32_t id : loads_left_) {
      loaded += nodes_[id].loaded_registers;
      if (loaded > load_budget_) return id;
    }
    return ptx::kNone;
  }

  Placement choose(const Bundle& bundle, bool is_last) const {
    Placement best{.node = *ready_.begin()};
    auto best_rank = std::tuple(INT64_MAX, true, int64_t{0});
    size_t considered = 0;
    const uint32_t horizon = first_load_without_room();
    for (const uint32_t id : ready_) {
      if (++considered > kWindow) break;
      const Node& node = nodes_[id];
      if (ends_span(id) && !is_last) continue;
      if (!has_room(id, horizon) && considered > 1) continue;
      const bool joins = states_[id].earliest <= now_ && bundle.accepts(node);
      const bool leaves_clause = gpu_.unit.clause_switch > Cycles(0) &&
                                 in_fetch_clause_ != (node.operation.port == kGlobalPort);
      const int64_t penalty = leaves_clause ? gpu_.unit.clause_switch.count() : 0;
      const auto rank = std::tuple(joins ? now_ : start_of(id) + penalty,
                                   node.loaded_registers == 0, -states_[id].height);
      if (rank < best_rank) {
        best_rank = rank;
        best = {id, joins};
      }
    }
    return best;
  }

  void place(const Placement& placement) {
    const uint32_t id = placement.node;
    const Node& node = nodes_[id];
    ready_.erase(id);
    loads_left_.erase(id);
    if (!placement.joins) {
      now_ = start_of(id);
      port_free_[node.operation.port] = now_ + node.operation.occupancy;
    }
    in_fetch_clause_ = node.operation.port == kGlobalPort;
    loaded_ += node.loaded_registers;
    for (const uint32_t input : node.inputs) {
      if (--states_[input].users_left == 0) loaded_ -= nodes_[input].loaded_registers;
    }
    for (const uint32_t user : states_[id].users) {
      release(user, now_ + latency_between(gpu_, node, nodes_[user]));
    }
    for (const uint32_t follower : states_[id].followers) release(follower, now_ + 1);
  }

  void release(uint32_t id, int64_t earliest) {
    State& state = states_[id];
    state.earliest = std::max(state.earliest, earliest);
    if (--state.missing == 0) ready_.insert(id);
  }

  const gpu::Description& gpu_;
  const std::vector<Node>& nodes_;
  std::vector<State> states_;
  std::set<uint32_t> ready_;
  std::set<uint32_t> loads_left_;
  std::array<int64_t, machine::kPorts> port_free_{};
  int64_t now_ = 0;
  unsigned load_budget_;
  unsigned loaded_ = 0;
  bool in_fetch_clause_ = false;
};

}  // namespace

std::vector<Placement> schedule_nodes(const gpu::Description& gpu, const std::vector<Node>& nodes,
                                      unsigned registers) {
  return ListScheduler(gpu, nodes, registers).run();
}

unsigned latency_between(const gpu::Description& gpu, const Node& producer, const Node& consumer) {
  if (consumer.operation.action != Action::Branch) {
    const bool crosses = producer.operation.port != consumer.operation.port;
    return producer.latency + (crosses ? gpu.unit.forwarding_latency.count() : 0);
  }
  return std::max<unsigned>(producer.latency, gpu.unit.predicate_latency.count());
}

}  // namespace warpglass::lower
