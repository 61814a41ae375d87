// A pipeline on the H100: one thread asks for copies, and two warpgroups multiply what arrives.

#include <fmt/format.h>

#include <map>

#include "cli/lessons/lesson.h"
#include "cli/lessons/pictures.h"
#include "gpu/load.h"
#include "report/format.h"

namespace warpglass::cli {
namespace {

using timing::Stall;

constexpr unsigned kSteps = 12;
constexpr unsigned kConsumers = 2;
constexpr unsigned kWarpsOfGroup = 4;
constexpr unsigned kProductsPerStep = 4;  ///< Of each consumer, 64 by 256 by 16.
constexpr unsigned kSums = 128;
constexpr Bytes kTile = kKiB * 48;  ///< 128 rows of A and 256 of B, 64 deep, in FP16.
constexpr Bytes kBarriers = kKiB;

/// %r1 is the stage's `full` barrier, with its `empty` one 64 bytes on. %r2 is its data, and %r3
/// the parity of this turn round the ring.
std::string each_step(unsigned stages, std::string_view label, std::string_view body) {
  return fmt::format(R"(mov.u32 %r10, 0;
{0}: .pragma "nounroll";
rem.u32 %r11, %r10, {1}; div.u32 %r3, %r10, {1}; and.b32 %r3, %r3, 1;
mad.lo.u32 %r1, %r11, 8, %r0; mad.lo.u32 %r2, %r11, {2}, %r0; add.u32 %r2, %r2, {3};
{4}
add.u32 %r10, %r10, 1; setp.lt.u32 %p2, %r10, {5}; @%p2 bra {0};
)",
                     label, stages, kTile.count(), kBarriers.count(), body, kSteps);
}

std::string producer(unsigned stages) {
  // On a new barrier, a wait for the odd phase passes at once.
  return each_step(stages, "PRODUCE",
                   fmt::format(R"(xor.b32 %r4, %r3, 1;
AWAIT_ROOM: mbarrier.try_wait.parity.shared::cta.b64 %p3, [%r1+64], %r4; @!%p3 bra AWAIT_ROOM;
mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1], {0};
mad.wide.u32 %rd1, %r10, {0}, %data;
cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r2], [%rd1], {0}, [%r1];)",
                               kTile.count()));
}

std::string consumer(unsigned stages) {
  std::string sums = "%sum0";
  for (unsigned sum = 1; sum < kSums; ++sum) sums += fmt::format(", %sum{}", sum);
  // A descriptor counts in 16 bytes. Both operands have rows of 128 bytes, swizzled.
  std::string body = R"(
AWAIT_DATA: mbarrier.try_wait.parity.shared::cta.b64 %p3, [%r1], %r3; @!%p3 bra AWAIT_DATA;
shr.u32 %r5, %r2, 4; cvt.u64.u32 %rd2, %r5; or.b64 %rd2, %rd2, 0x4000004000010000;
mad.wide.u32 %rd3, %r6, 512, %rd2; add.u64 %rd4, %rd2, 1024;
wgmma.fence.sync.aligned;
)";
  for (unsigned product = 0; product < kProductsPerStep; ++product) {
    body += fmt::format(
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {{{}}}, %rd3, %rd4, 1, 1, 1, 0, 0;\n"
        "add.u64 %rd3, %rd3, 2; add.u64 %rd4, %rd4, 2;\n",
        sums);
  }
  body += R"(wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
@%p4 mbarrier.arrive.shared::cta.b64 _, [%r1+64];)";
  return "shr.u32 %r6, %lane, 7; sub.u32 %r6, %r6, 1; and.b32 %r7, %lane, 31;"
         " setp.eq.u32 %p4, %r7, 0;\n" +
         each_step(stages, "CONSUME", body);
}

lab::Kernel pipeline(unsigned stages) {
  std::string body =
      fmt::format(".reg .f32 %sum<{}>; mov.u32 %r0, tile; setp.eq.u32 %p1, %lane, 0;\n", kSums);
  for (unsigned stage = 0; stage < stages; ++stage) {
    body += fmt::format(
        "@%p1 mbarrier.init.shared::cta.b64 [%r0+{}], 1;"
        " @%p1 mbarrier.init.shared::cta.b64 [%r0+{}], {};\n",
        8 * stage, 64 + 8 * stage, kConsumers * kWarpsOfGroup);
  }
  body +=
      "fence.proxy.async; bar.sync 0;\nsetp.ge.u32 %p5, %lane, 128; @%p5 bra CONSUMER;\n@!%p1 "
      "ret;\n" +
      producer(stages) + "ret;\nCONSUMER:\n" + consumer(stages);
  return {body, 1, (1 + kConsumers) * kWarpsOfGroup * gpu::kWarpSize, 168,
          kBarriers + kTile * stages};
}

/// When each step's copy, or one warp's products of it, began and ended.
Json flights_of(const analysis::LaunchProfile& profile, unsigned warp, size_t each) {
  std::vector<timing::TimelineRun> runs = profile.timeline;
  std::erase_if(runs, [&](const auto& run) { return !run.is_in_flight || run.wave != warp; });
  std::ranges::sort(runs, {}, &timing::TimelineRun::start);
  Json steps = Json::array();
  for (size_t index = 0; index < runs.size(); ++index) {
    const timing::TimelineRun& run = runs[index];
    steps[index / each].push_back({run.start.count(), (run.start + run.length).count()});
  }
  return steps;
}

std::string teach(Json& document) {
  const gpu::Description gpu = gpu::load("h100");
  std::vector<report::Row> rows{{"Stages", "Cycles", "Tensor cores busy", "Consumers lack data"}};
  for (const unsigned stages : {1, 2, 4}) {
    const analysis::LaunchProfile profile =
        lab::Rig(gpu, kTile * kSteps, watching(Cycles(100'000))).run(pipeline(stages));
    const double cycles = profile.counter("kernel_cycles");
    const double busy = profile.flops / 2 / gpu.warpgroup.rate / cycles;
    const double starved =
        profile.role_stalls.at(timing::Role::Consumer)[static_cast<size_t>(Stall::BulkCopy)];
    rows.push_back({std::to_string(stages), fmt::format("{}", cycles),
                    fmt::format("{:.0f}%", 100 * busy), fmt::format("{:.0f}%", 100 * starved)});
    Json products = Json::array();
    for (unsigned group = 1; group <= kConsumers; ++group)
      products.push_back(flights_of(profile, group * kWarpsOfGroup, kProductsPerStep));
    document["pipelines"].push_back({{"stages", stages},
                                     {"cycles", cycles},
                                     {"tensor_cores_busy", busy},
                                     {"consumers_lack_data", starved},
                                     {"tile_bytes", kTile.count()},
                                     {"copies", flights_of(profile, 0, 1)},
                                     {"products", products}});
  }
  return paragraph(fmt::format(
             "A pipeline on one SM of the H100. One thread, the producer, asks the copy engine for "
             "{} tiles of 48 KiB. Two warpgroups, the consumers, have the tensor cores multiply "
             "each tile where it lands in shared memory. Neither side waits for its own work: "
             "barriers in shared memory tell it when a stage of the ring is full, or free again.",
             kSteps)) +
         report::table(rows, "rrrr") + "\n" +
         paragraph(
             "With one stage, copies and products take turns. With more, the next tiles are on "
             "their way while this one is multiplied.");
}

const LessonRegistration kRegistration(
    {"hopper", 60, "A producer and two consumers keep the H100's tensor cores fed", teach});

}  // namespace
}  // namespace warpglass::cli
