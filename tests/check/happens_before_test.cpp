// Holds the race checker to a slow, plain statement of happens-before, on random programs.

#include <gtest/gtest.h>

#include <bitset>
#include <map>
#include <set>

#include "check/checker.h"
#include "exec/block.h"
#include "tests/check/random_program.h"
#include "tests/exec/harness.h"

namespace warpglass::check::testing {
namespace {

using exec::LaneMask;

/// The source lines of a later access and of an earlier one.
using Races = std::set<std::pair<unsigned, unsigned>>;

/// Is told every thread's every access, fence and barrier, in the order of one run. It keeps for
/// each of them the set of all that happen before it, and compares every access with every other.
class Model {
 public:
  static constexpr unsigned kBlockThreads = RandomProgram::kWarps * exec::kWarpSize;
  using Set = std::bitset<2048>;

  /// What precedes some point of a thread.
  struct Past {
    Set all;
    Set by_barriers;  ///< By program order and barriers alone.

    void join(const Past& other) {
      all |= other.all;
      by_barriers |= other.by_barriers;
    }
  };

  explicit Model(const RandomProgram& program)
      : program_(program), pasts_(size_t{program.blocks} * kBlockThreads) {}

  Past& past_of(unsigned thread) { return pasts_[thread]; }
  const Races& races() const { return races_; }
  unsigned ordered_by_flags() const { return ordered_by_flags_; }

  void add(unsigned thread, unsigned line, uint64_t address) {
    const size_t id = events_.size();
    Past& past = pasts_[thread];
    const Step& step = program_.steps[line - 1];
    Event& event = events_.emplace_back(Event{step, line, thread, address, past});
    if (step.action == Action::Fence && acquires(step)) {
      for (size_t read = 0; read < id; ++read) {
        if (past.by_barriers[read]) past.all |= released_to(read, step.scope);
      }
    }
    if (step.reads() && (acquires(step) || step.ordering == Ordering::Unstated))
      past.all |= released_to(id, step.scope);
    for (size_t earlier = 0; earlier < id; ++earlier) {
      if (!conflict(events_[earlier], event)) continue;
      if (!past.all[earlier] && !was_seen(earlier, past))
        races_.emplace(line, events_[earlier].line);
      ordered_by_flags_ += past.all[earlier] && !past.by_barriers[earlier] ? 1 : 0;
    }
    past.all.set(id);
    past.by_barriers.set(id);
    event.past = past;
  }

 private:
  struct Event {
    const Step& step;
    unsigned line;
    unsigned thread;
    uint64_t address;  ///< Each block's shared memory has addresses of its own.
    Past past;         ///< With itself.
  };

  static bool acquires(const Step& step) {
    return is_among(step.ordering, Ordering::Acquire, Ordering::Both);
  }
  static bool releases(const Step& step) {
    return is_among(step.ordering, Ordering::Release, Ordering::Both);
  }

  static bool overlap(const Event& a, const Event& b) {
    return a.step.action != Action::Fence && b.step.action != Action::Fence &&
           a.address < b.address + b.step.bytes && b.address < a.address + a.step.bytes;
  }

  /// The least scope that holds both threads.
  unsigned distance(const Event& a, const Event& b) const {
    const unsigned x = a.thread / kBlockThreads;
    const unsigned y = b.thread / kBlockThreads;
    return x == y ? 0 : x / program_.cluster_blocks == y / program_.cluster_blocks ? 1 : 2;
  }

  bool are_morally_strong(const Event& a, const Event& b) const {
    return a.step.is_strong() && b.step.is_strong() &&
           std::min(a.step.scope, b.step.scope) >= distance(a, b);
  }

  bool conflict(const Event& a, const Event& b) const {
    return overlap(a, b) && (a.step.writes() || b.step.writes()) && !are_morally_strong(a, b);
  }

  /// A write precedes whatever follows a read that is morally strong with it and came after it.
  bool was_seen(size_t write, const Past& past) const {
    for (size_t read = write + 1; read < events_.size() && events_[write].step.writes(); ++read) {
      if (past.all[read] && events_[read].step.reads() && overlap(events_[write], events_[read]) &&
          are_morally_strong(events_[write], events_[read]))
        return true;
    }
    return false;
  }

  /// What an acquire of this scope learns through a read: all before each release whose write the
  /// read saw, directly or through later atomics. A write releases by itself, or by a fence before
  /// it.
  Set released_to(size_t id, unsigned scope) const {
    Set released;
    const Event& read = events_[id];
    for (size_t earlier = id; read.step.reads() && earlier-- > 0;) {
      const Event& write = events_[earlier];
      if (!write.step.writes() || !overlap(write, read)) continue;
      if (are_morally_strong(write, read) && scope >= distance(write, read)) {
        if (releases(write.step)) released |= write.past.all;
        for (size_t other = 0; other < earlier; ++other) {
          const Step& fence = events_[other].step;
          if (fence.action == Action::Fence && releases(fence) && write.past.by_barriers[other] &&
              fence.scope >= distance(write, read))
            released |= events_[other].past.all;
        }
      }
      if (!write.step.updates()) break;
    }
    return released;
  }

  const RandomProgram& program_;
  std::vector<Past> pasts_;
  std::vector<Event> events_;
  Races races_;
  unsigned ordered_by_flags_ = 0;
};

/// Tells the model what one block does.
class Recorder : public exec::Observer {
 public:
  using Meetings = std::map<std::pair<unsigned, unsigned>, Model::Past>;

  Recorder(Model& model, Meetings& meetings) : model_(model), meetings_(meetings) {}

  LaneMask on_access(exec::Warp& warp, const exec::Op& op, const exec::Access& access) override {
    const uint64_t base = access.space == ptx::Space::Shared ? warp.block().index() << 20 : 0;
    for (const unsigned lane :
         exec::each_lane(access.space != ptx::Space::Param ? access.lanes : 0))
      model_.add(thread_of(warp, lane), line_of(op), base + access.addresses[lane]);
    return access.lanes;
  }
  void after_instruction(exec::Warp& warp, const exec::Op& op, LaneMask lanes) override {
    const ptx::Class kind = op.instruction->kind();
    for (const unsigned lane : exec::each_lane(kind == ptx::Class::Fence ? lanes : 0))
      model_.add(thread_of(warp, lane), line_of(op), 0);
    if (kind != ptx::Class::WarpBarrier) return;
    Model::Past met;
    arrive(warp, lanes, met);
    leave(warp, lanes, met);
  }
  void on_barrier_arrival(exec::Warp& warp, const exec::Op& /*op*/, unsigned barrier) override {
    arrive(warp, exec::kAllLanes, barriers_[barrier]);
  }
  void on_barrier_release(exec::Block& block, unsigned barrier, uint32_t /*arrived*/,
                          uint32_t released) override {
    for (const unsigned warp : exec::each_lane(released))
      leave(block.warp(warp), exec::kAllLanes, barriers_[barrier]);
    barriers_[barrier] = {};
  }
  void on_cluster_arrival(exec::Warp& warp, const exec::Op& op) override {
    arrive(warp, exec::kAllLanes, meeting_of(warp, op));
  }
  void on_cluster_wait_passed(exec::Warp& warp, const exec::Op& op) override {
    leave(warp, exec::kAllLanes, meeting_of(warp, op));
  }

 private:
  static unsigned line_of(const exec::Op& op) { return op.instruction->source.line; }
  static unsigned thread_of(const exec::Warp& warp, unsigned lane) {
    return warp.block().index() * Model::kBlockThreads + warp.index() * exec::kWarpSize + lane;
  }
  Model::Past& meeting_of(const exec::Warp& warp, const exec::Op& op) {
    return meetings_[{warp.block().cluster().blocks().front()->index(), line_of(op)}];
  }
  void arrive(const exec::Warp& warp, LaneMask lanes, Model::Past& met) {
    for (const unsigned lane : exec::each_lane(lanes))
      met.join(model_.past_of(thread_of(warp, lane)));
  }
  void leave(const exec::Warp& warp, LaneMask lanes, const Model::Past& met) {
    for (const unsigned lane : exec::each_lane(lanes))
      model_.past_of(thread_of(warp, lane)).join(met);
  }

  Model& model_;
  Meetings& meetings_;
  std::array<Model::Past, exec::Block::kBarriers> barriers_;
};

std::set<unsigned> later_lines(const Races& races) {
  std::set<unsigned> lines;
  for (const auto& [later, earlier] : races) lines.insert(later);
  return lines;
}

TEST(HappensBefore, EveryRacingAccessIsReportedAndNoOther) {
  constexpr unsigned kPrograms = 10'000;
  unsigned clean = 0;
  unsigned saved_by_flags = 0;
  for (unsigned seed = 0; seed < kPrograms; ++seed) {
    const RandomProgram program(seed);
    exec::testing::KernelRun kernel(program.ptx(), ".file 1 \"random.cu\"\n");
    kernel.launch.cluster = {program.cluster_blocks};
    const auto run = [&] {
      kernel.run(program.blocks, Model::kBlockThreads,
                 std::vector<uint32_t>(RandomProgram::kBufferWords));
    };

    Model model(program);
    Recorder::Meetings meetings;
    kernel.options = {.in_order = true,
                      .make_observer = [&] { return std::make_unique<Recorder>(model, meetings); }};
    run();

    Races found;
    kernel.engine = [&](const exec::Launch& launch, const exec::RunOptions& /*options*/) {
      WorkOrder order;
      Checker(*launch.memory, 0, [&](const Finding& finding) {
        if (finding.kind == Kind::Race)
          found.emplace(finding.event.place.line, finding.other->place.line);
      }).launch(launch, order);
    };
    run();

    // Of several earlier accesses that one races with, the checker need name only one.
    ASSERT_EQ(later_lines(found), later_lines(model.races())) << "seed " << seed << program.ptx();
    ASSERT_TRUE(std::ranges::includes(model.races(), found)) << "seed " << seed << program.ptx();
    clean += found.empty() ? 1 : 0;
    saved_by_flags += model.ordered_by_flags() != 0 ? 1 : 0;
  }
  // Otherwise the programs would show little.
  EXPECT_GT(clean, kPrograms / 10);
  EXPECT_LT(clean, kPrograms * 9 / 10);
  EXPECT_GT(saved_by_flags, kPrograms / 20);
  RecordProperty("clean", static_cast<int>(clean));
  RecordProperty("saved_by_flags", static_cast<int>(saved_by_flags));
}

}  // namespace
}  // namespace warpglass::check::testing
