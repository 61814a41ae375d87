#include "timing/sampling/survey.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <random>

#include "exec/block.h"
#include "lower/uniformity.h"
#include "support/workers.h"
#include "timing/coalescer.h"

namespace warpglass::timing {
namespace {

using exec::LaneMask;
using ptx::Space;

// Rough costs in cycles: of a unit's time, and for a span of one warp's.
constexpr double kInstructionCycles = 0.25;
constexpr double kSlowCycles = 2;
constexpr double kSectorCycles = 2;
constexpr double kContendedCycles = 2;  ///< During which every unit waits.
constexpr double kInstructionSpan = 4;
constexpr double kSlowSpan = 30;
constexpr double kSharedSpan = 20;
constexpr double kGlobalSpan = 200;

/// A warp that goes on for longer is taken to be waiting for a store that was dropped.
constexpr double kLongestSpan = 1 << 28;
constexpr double kLongestWaitingSpan = 1 << 24;

/// Addresses that differ in no higher bit are as good as neighbours; each further one adds this.
constexpr int kNearBits = 14;
constexpr double kSpreadPerBit = 1.0 / 8;

// Surveying one block in so many may miss a run of twice as many, which must then matter little.
constexpr uint64_t kWidestStride = 32;
constexpr uint64_t kSlicesPerStride = 3;
constexpr uint64_t kLeastSurveyed = 32;  ///< Of each slice.
/// Blocks are even if none is longer than this much of their mean.
constexpr double kEvenSpan = 1.2;

uint64_t scramble(uint64_t value) { return (value ^ value >> 29) * 0x9e37'79b9'7f4a'7c15; }

/// What one execution of an op of an Outline stands for.
struct Cost {
  double instructions = 0;
  double span = 0;
  double sectors = 0;  ///< For each lane, taking their addresses to be consecutive.
  double passes = 0;
  std::array<double, 2> mixes{};
};

void add_cost(Cost& cost, const ptx::Instruction& instruction, bool is_watched,
              std::minstd_rand& chance) {
  cost.instructions += kInstructionCycles;
  cost.span += is_slow(instruction) ? kSlowSpan : kInstructionSpan;
  double weight = is_slow(instruction) ? kSlowCycles : 0;
  if (lower::accesses_memory(instruction)) {
    const Space space = instruction.mnemonic->space;
    const bool is_near = space == Space::Shared || space == Space::Const;
    const double bytes =
        std::max(ptx::bytes_of(instruction.type()), 1U) * instruction.mnemonic->vector_size;
    // Even a store holds its warp up once the queues are full.
    cost.span += is_near ? kSharedSpan : kGlobalSpan;
    if (!is_watched) cost.passes += 1;
    if (!is_watched && !is_near) cost.sectors += kSectorCycles * bytes / kSectorBytes;
    weight = is_near ? 1 : kSectorCycles;
  }
  for (double& mix : cost.mixes) mix += 2 * weight * chance() / std::minstd_rand::max();
}

/// A copy of a kernel in which each run of instructions that do not steer is a jump over them.
struct Outline {
  explicit Outline(const exec::Kernel& original, const Steering& steering)
      : kernel(original, [&](std::deque<exec::Routine>& routines) {
          for (size_t index = 0; index < routines.size(); ++index)
            reduce(routines[index], steering.roles[index]);
        }) {}

  void reduce(exec::Routine& routine, const std::vector<Steering::Role>& roles) {
    std::minstd_rand chance(costs.size() + 1);
    std::vector<Cost>& own = costs.emplace_back(routine.ops.size());
    std::vector<uint8_t>& quiet = is_quiet.emplace_back(routine.ops.size());
    for (const ptx::BasicBlock& block : routine.graph.blocks) {
      exec::Op* jump = nullptr;
      uint32_t leader = block.begin;
      for (uint32_t position = block.begin; position < block.end; ++position) {
        exec::Op& op = routine.ops[position];
        const Steering::Role role = roles[position];
        const bool is_kept = role.is_needed || role.is_watched;
        const bool may_change_lanes = is_kept && op.flow != exec::Flow::Next;
        if (is_kept) {
          jump = nullptr;
        } else if (jump != nullptr) {
          ++jump->offset;
        } else {
          op = {.flow = exec::Flow::Branch,
                .offset = 1,
                .instruction = op.instruction,
                .routine = op.routine,
                .position = position};
          jump = &op;
        }
        add_cost(own[leader], *op.instruction, role.is_watched, chance);
        quiet[position] = position != leader;
        if (may_change_lanes) leader = position + 1;
      }
    }
  }

  // For each op of each routine. The cost of a quiet one is in the last that is not.
  std::vector<std::vector<Cost>> costs;
  std::vector<std::vector<uint8_t>> is_quiet;
  exec::Kernel kernel;
};

struct Studies {
  std::once_flag has_steering;
  std::once_flag has_outline;
  std::optional<Steering> steering;
  std::optional<Outline> outline;
};

const Outline& outline_of(const exec::Kernel& kernel) {
  auto& studies = kernel.attachment<Studies>();
  std::call_once(studies.has_outline,
                 [&] { studies.outline.emplace(kernel, steering_of(kernel)); });
  return *studies.outline;
}

/// For each op of each routine.
using Coverage = std::vector<std::vector<uint8_t>>;

/// Runs slices of an Outline on one thread, and adds up their effort.
class Surveyor final : private exec::Observer {
 public:
  Surveyor(const exec::Launch& real, const gpu::Description& gpu)
      : real_(real),
        gpu_(gpu),
        coalescer_(gpu),
        steering_(steering_of(*real.kernel)),
        outline_(outline_of(*real.kernel)),
        longest_span_(real.kernel->has_waiting_loop() ? kLongestWaitingSpan : kLongestSpan),
        launch_(outlined(real)),
        block_(launch_, this),
        spans_(block_.warp_count()) {
    for (const auto& costs : outline_.costs) was_reached.emplace_back(costs.size());
  }

  /// From one block, chosen by lot, in each `stride`.
  Effort survey(uint64_t first_block, uint64_t end_block, uint64_t stride) {
    effort_ = {};
    recent_.fill({});
    atomics_.fill(0);
    last_sectors_.assign(outline_.kernel.memory_sites(), 0);
    for (uint64_t start = first_block; start < end_block; start += stride) {
      const uint64_t index = draw_block(start, stride, end_block);
      std::ranges::fill(spans_, 0);
      block_.start(index, index % gpu_.units);
      do {
        if (real_.controls->stop.load(std::memory_order_relaxed)) fail("stopped");
      } while (!block_.run());
      const double span = std::ranges::max(spans_);
      effort_[Effort::Span] += span;
      effort_.longest_span = std::max(effort_.longest_span, span);
    }
    effort_[Effort::Hottest] = kContendedCycles * gpu_.units * std::ranges::max(atomics_);
    const uint64_t blocks = end_block - first_block;
    const double scale =
        static_cast<double>(blocks) / static_cast<double>(divide_rounding_up(blocks, stride));
    for (double& figure : effort_.figures) figure *= scale;
    return effort_;
  }

  Coverage was_reached;

 private:
  struct Touch {
    uint64_t sector = UINT64_MAX;
    uint64_t access = 0;
  };

  exec::Launch outlined(exec::Launch launch) {
    controls_.strict = false;
    launch.kernel = &outline_.kernel;
    launch.controls = &controls_;
    return launch;
  }

  const uint8_t* quiet_ops(uint32_t routine) const override {
    return outline_.is_quiet[routine].data();
  }

  void before_instruction(exec::Warp& warp, const exec::Op& op, LaneMask active,
                          LaneMask /*executing*/) override {
    was_reached[op.routine][op.position] = 1;
    const Cost& cost = outline_.costs[op.routine][op.position];
    effort_[Effort::Instructions] += cost.instructions;
    if (cost.mixes[0] != 0) {
      effort_[Effort::Sectors] += cost.sectors * count_lanes(active);
      effort_[Effort::Passes] += cost.passes;
      effort_[Effort::Mix] += cost.mixes[0];
      effort_[Effort::OtherMix] += cost.mixes[1];
    }
    effort_.digest = scramble(effort_.digest + op.position) + active;
    spans_[warp.index()] += cost.span;
    if (spans_[warp.index()] > longest_span_) fail("a warp does not end");
  }

  LaneMask on_access(exec::Warp& /*warp*/, const exec::Op& op,
                     const exec::Access& access) override {
    const Steering::Role role = steering_.roles[op.routine][op.position];
    if (role.is_watched && access.lanes != 0) watch(op, access);
    const bool changes_global = access.kind != exec::AccessKind::Load &&
                                (access.space == Space::Global || access.space == Space::Const);
    return role.is_needed && !changes_global ? access.lanes : 0;
  }

  bool on_range_access(exec::Warp& /*warp*/, const exec::Op& op,
                       const exec::RangeAccess& access) override {
    const bool is_global = access.space == Space::Global && !access.is_tensor_map;
    for (const exec::Range& range : is_global ? access.ranges : access.ranges.first(0)) {
      effort_[Effort::Sectors] += kSectorCycles * static_cast<double>(range.bytes) / kSectorBytes;
      effort_.digest = scramble(effort_.digest) + range.address + range.bytes;
    }
    return steering_.roles[op.routine][op.position].is_needed &&
           (!is_global || access.kind == exec::AccessKind::Load);
  }

  void watch(const exec::Op& op, const exec::Access& access) {
    for (const unsigned lane : exec::each_lane(access.lanes))
      effort_.digest = scramble(effort_.digest) + access.addresses[lane] + lane;
    if (access.space == Space::Shared) {
      const Lanes lanes{access.addresses, access.lanes, access.bytes};
      const bool serialises = access.kind == exec::AccessKind::Atomic;
      effort_[Effort::Passes] += coalescer_.shared_passes(lanes, serialises).passes;
      return;
    }
    const uint64_t unit = access.space == Space::Global ? kWindowBytes : sizeof(uint32_t);
    uint64_t previous = UINT64_MAX;
    const exec::Allocation* allocation = nullptr;
    ++accesses_;
    for (const unsigned lane : exec::each_lane(access.lanes)) {
      const uint64_t address = access.addresses[lane];
      effort_[Effort::Passes] += std::exchange(previous, address & -unit) != (address & -unit);
      if (access.space != Space::Global) continue;
      if (allocation == nullptr || !allocation->contains(address, 1))
        allocation = block_.find_allocation(address);
      // Only physical addresses are the same on every run.
      if (allocation != nullptr)
        touch(op, access.kind,
              (address - allocation->address + allocation->physical) / kSectorBytes);
    }
  }

  void touch(const exec::Op& op, exec::AccessKind kind, uint64_t sector) {
    const uint64_t hash = scramble(sector) >> 32;
    if (kind == exec::AccessKind::Atomic) ++atomics_[hash % atomics_.size()];
    const uint64_t last = std::exchange(last_sectors_[op.site], sector);
    const Touch before = std::exchange(recent_[hash % recent_.size()], {sector, accesses_});
    // Only loads are served by the first cache; the lanes of other accesses are merely merged.
    if (before.sector == sector && (kind == exec::AccessKind::Load || before.access == accesses_))
      return;
    const int bits =
        std::bit_width((std::max(last, sector) - std::min(last, sector)) * kSectorBytes);
    effort_[Effort::Sectors] += kSectorCycles;
    effort_[Effort::Spread] += kSectorCycles * kSpreadPerBit * std::max(bits - kNearBits, 0);
  }

  const exec::Launch& real_;
  const gpu::Description& gpu_;
  const Coalescer coalescer_;
  const Steering& steering_;
  const Outline& outline_;
  const double longest_span_;
  exec::Controls controls_;
  const exec::Launch launch_;
  exec::Block block_;

  Effort effort_;
  std::vector<double> spans_;           ///< For each warp of the block.
  std::vector<uint64_t> last_sectors_;  ///< For each memory instruction.
  uint64_t accesses_ = 0;
  std::array<Touch, 2048> recent_{};
  std::array<uint32_t, 4096> atomics_{};  ///< How many there were, by a hash of their sector.
};

/// Whether some block that was not surveyed may have gone to a loop or a call that no other did.
bool may_hide_long_blocks(const exec::Kernel& kernel, const Coverage& was_reached) {
  const Steering& steering = steering_of(kernel);
  for (size_t index = 0; index < was_reached.size(); ++index) {
    const exec::Routine& routine = kernel.routines()[index];
    const std::vector<ptx::BasicBlock>& blocks = routine.graph.blocks;
    std::vector<bool> is_known;
    std::vector<ptx::BlockId> pending;
    for (const ptx::BasicBlock& block : blocks) {
      is_known.push_back(was_reached[index][block.begin] != 0);
      for (uint32_t position = block.begin; is_known.back() && position < block.end; ++position) {
        if (!steering.roles[index][position].is_uneven) continue;
        if (routine.ops[position].flow == exec::Flow::Call) return true;
        pending.insert(pending.end(), block.successors.begin(), block.successors.end());
      }
    }
    while (!pending.empty()) {
      const ptx::BlockId id = pending.back();
      pending.pop_back();
      if (is_known[id]) continue;
      is_known[id] = true;
      const ptx::BasicBlock& block = blocks[id];
      const auto ops = std::span(routine.ops).subspan(block.begin, block.end - block.begin);
      if (block.loop != ptx::kNone ||
          std::ranges::count(ops, exec::Flow::Call, &exec::Op::flow) != 0)
        return true;
      pending.insert(pending.end(), block.successors.begin(), block.successors.end());
    }
  }
  return false;
}

struct Findings {
  std::vector<Effort> efforts;
  Coverage was_reached;
};

std::optional<Findings> survey_one_in(uint64_t stride, const exec::Launch& launch,
                                      const gpu::Description& gpu, const Slices& slices,
                                      unsigned threads) {
  if (launch.cluster.count() > 1) return std::nullopt;
  Findings findings{std::vector<Effort>(slices.count())};
  std::mutex mutex;
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_failed = false;
  run_on_workers(std::clamp<size_t>(threads, 1, slices.count()), [&](unsigned) {
    try {
      const auto surveyor = std::make_unique<Surveyor>(launch, gpu);
      for (size_t slice = next++; slice < slices.count() && !has_failed; slice = next++) {
        findings.efforts[slice] =
            surveyor->survey(slices.start_of(slice), slices.start_of(slice + 1), stride);
      }
      const std::lock_guard lock(mutex);
      std::swap(findings.was_reached, surveyor->was_reached);
      for (size_t index = 0; index < surveyor->was_reached.size(); ++index) {
        std::vector<uint8_t>& all = findings.was_reached[index];
        std::ranges::transform(all, surveyor->was_reached[index], all.begin(), std::bit_or());
      }
    } catch (const Error&) {
      has_failed = true;
    }
  });
  if (has_failed) return std::nullopt;
  return findings;
}

}  // namespace

uint64_t draw_block(uint64_t start, uint64_t stride, uint64_t end) {
  return start + (scramble(scramble(start)) >> 32) % std::min(stride, end - start);
}

const Steering& steering_of(const exec::Kernel& kernel) {
  auto& studies = kernel.attachment<Studies>();
  std::call_once(studies.has_steering, [&] { studies.steering.emplace(kernel); });
  return *studies.steering;
}

std::optional<std::vector<Effort>> survey(const exec::Launch& launch, const gpu::Description& gpu,
                                          const Slices& slices, unsigned threads, uint64_t stride) {
  std::optional<Findings> findings = survey_one_in(stride, launch, gpu, slices, threads);
  if (!findings) return std::nullopt;
  return std::move(findings->efforts);
}

std::optional<std::vector<Effort>> survey_sparingly(const exec::Launch& launch,
                                                    const gpu::Description& gpu,
                                                    const Slices& slices, unsigned threads) {
  const uint64_t stride = std::min(
      {kWidestStride, slices.count() / kSlicesPerStride, slices.blocks_each / kLeastSurveyed});
  if (stride < 2 || steering_of(*launch.kernel).has_uneven_loops)
    return survey(launch, gpu, slices, threads);
  std::optional<Findings> findings = survey_one_in(stride, launch, gpu, slices, threads);
  if (!findings) return std::nullopt;
  double total_span = 0;
  for (const Effort& effort : findings->efforts) total_span += effort[Effort::Span];
  const double longest =
      std::ranges::max(findings->efforts, {}, &Effort::longest_span).longest_span;
  if (longest > kEvenSpan * total_span / static_cast<double>(slices.total_blocks) ||
      may_hide_long_blocks(*launch.kernel, findings->was_reached))
    return survey(launch, gpu, slices, threads);
  return std::move(findings->efforts);
}

}  // namespace warpglass::timing
