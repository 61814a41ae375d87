// One unit, driven by hand-written operations with no PTX and no executor.

#include "timing/unit.h"

#include <gtest/gtest.h>

#include <utility>

#include "gpu/load.h"
#include "machine/validate.h"

namespace warpglass::timing {
namespace {

using machine::Action;
using machine::Operation;

constexpr auto kFp32 = static_cast<machine::Port>(gpu::PipeKind::Fp32);
constexpr auto kMatrix = static_cast<machine::Port>(gpu::PipeKind::Matrix);
constexpr Cycle kAnswerLatency = 500;
constexpr Cycle kQuantum = 100;

struct Touches {
  std::vector<Footprint> footprints;
  std::vector<LineAccess> lines;
  std::vector<Signal> signals;
};

/// One wave, which visits block 0 once.
class OneVisit final : public Feed {
 public:
  OneVisit(const Touches& touches, std::pmr::memory_resource* memory) : Feed(memory) {
    Stream& stream = streams.emplace_back(memory);
    stream.visits = {{}};
    stream.footprints.assign(touches.footprints.begin(), touches.footprints.end());
    stream.lines.assign(touches.lines.begin(), touches.lines.end());
    stream.signals = touches.signals;
  }
  void start(uint64_t /*block*/, uint32_t /*unit*/) override {}
  Supply supply(size_t stream, Cycle /*now*/, UnitCounts& /*counts*/) override {
    return streams[stream].has_visit() ? Supply::Visit : Supply::Finished;
  }
};

/// The cycle at which each operation issues, counted from the first. Memory answers at a fixed
/// delay.
std::vector<Cycle> issues(const std::vector<Operation>& operations, const Touches& stream = {},
                          const std::vector<std::string>& settings = {}) {
  const gpu::Description gpu = gpu::load("h100", settings);
  const machine::Program program{
      .operations = operations,
      .origins = std::vector<machine::Origin>(operations.size()),
      .blocks = {{.once = {0, static_cast<uint32_t>(operations.size())},
                  .accesses = static_cast<uint16_t>(stream.footprints.size())}}};
  machine::validate(program);
  const LaunchContext context{.program = program,
                              .gpu = gpu,
                              .coalescer = Coalescer(gpu),
                              .make_feed = [&](uint32_t, std::pmr::memory_resource* memory) {
                                return std::make_unique<OneVisit>(stream, memory);
                              }};
  Unit unit(context, 0, gpu::occupancy(gpu, {32, 32}), Bytes(0), machine::kScoreboards);
  std::vector<TimelineRun> runs;
  unit.record_timeline(kNever, runs);
  unit.assign(0, 0, 0);
  UnitCounts counts{.operations = std::vector<OperationCounts>(operations.size())};
  for (Cycle start = 0; unit.vacancies().empty() && start < 100 * kQuantum; start += kQuantum) {
    unit.begin_quantum(start, start + kQuantum, counts);
    unit.run_quantum();
    unit.paths().front().send_off(start + kQuantum, [](const Request& request) {
      *request.answer = request.departure + kAnswerLatency;
    });
  }
  std::vector<Cycle> moments;
  for (const TimelineRun& run : runs) {
    if (run.stall == Stall::Issued) moments.push_back(run.start.count());
  }
  for (size_t index = moments.size(); index-- > 0;) moments[index] -= moments.front();
  return moments;
}

using Moments = std::vector<Cycle>;

TEST(Unit, AnOperationIssuesAfterItsDelayAndWhenItsPipeIsFree) {
  EXPECT_EQ(issues({{}, {.delay = 4}, {}}), (Moments{0, 4, 5}));
  EXPECT_EQ(issues({{.occupancy = 8, .port = kFp32}, {}, {.port = kFp32}}), (Moments{0, 1, 8}));
}

TEST(Unit, OnlyAConsumerWaitsForAScoreboard) {
  EXPECT_EQ(
      issues({{.latency = 30, .port = kFp32, .scoreboard = 2}, {}, {.waits = machine::set_of(2)}}),
      (Moments{0, 1, 30}));
}

const Touches kOneLine{.footprints = {{.line_count = 1, .l1_passes = 1, .shared_passes = 1}},
                       .lines = {{.address = 0, .words = ~0U, .sectors = 0xf}}};

TEST(Unit, AWaitForCopiesLeavesTheNewestGroupsInFlight) {
  const Operation copy{.access = 0, .action = Action::AsyncCopy, .port = machine::kGlobalPort};
  const Moments moments = issues({copy,
                                  {.action = Action::Commit},
                                  {.groups_left = 1, .action = Action::AwaitGroups},
                                  {.action = Action::AwaitGroups}},
                                 kOneLine, {"tlb.entries=0"});
  EXPECT_EQ(moments[2], 2);
  EXPECT_NEAR(moments[3], kAnswerLatency, 2);
}

TEST(Unit, AWaitOnAnMbarrierEndsWhenItsBulkCopyHas) {
  Touches stream = kOneLine;
  stream.footprints.emplace_back();
  const auto phase = std::make_shared<Completion>();
  phase->add_part();
  phase->close();
  stream.signals = {{phase, 0}, {phase, 1}};
  const Moments moments =
      issues({{.access = 0, .action = Action::BulkCopy, .port = machine::kSharedPort},
              {},
              {.access = 1,
               .action = Action::Mbarrier,
               .port = machine::kSharedPort,
               .traits = {.awaits = true}}},
             stream, {"tlb.entries=0", "copy_engine.latency=100", "copy_engine.issue=20"});
  EXPECT_EQ(moments, (Moments{0, 20, 100 + kAnswerLatency}));
  EXPECT_EQ(phase->cause(), Stall::BulkCopy);
}

TEST(Unit, ProductsRunBehindTheirWaveAndAtThePaceOfTheirOperands) {
  const auto wait_after_two = [](uint16_t shared_passes) {
    const Operation product{.occupancy = 64,
                            .shared_passes = shared_passes,
                            .action = Action::Product,
                            .port = kMatrix};
    const Moments moments =
        issues({product,
                product,
                {.action = Action::Commit, .group = machine::Group::Products},
                {.action = Action::AwaitGroups, .group = machine::Group::Products}},
               {}, {"warpgroup.latency=10", "warpgroup.queue=4"});
    EXPECT_EQ(moments[2], 2);
    return moments[3];
  };
  EXPECT_EQ(wait_after_two(16), 2 * 64 + 10);
  EXPECT_EQ(wait_after_two(100), 2 * 100 + 10);
}

}  // namespace
}  // namespace warpglass::timing
