// Shared memory on the first CUDA GPU: reuse, and banks.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "gpu/load.h"
#include "lab/memory.h"
#include "report/format.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kBlocks = 256;
constexpr unsigned kOutput = kMiB.count() / 2;

/// Each thread sums three neighbouring elements, straight from DRAM or by way of shared memory.
analysis::LaunchProfile sum_neighbours(const gpu::Description& gpu, bool shares) {
  const std::string loads = shares ? R"(
      mov.u32 %r1, tile; mad.lo.u32 %r1, %lane, 4, %r1;
      ld.global.f32 %f1, [%rd1]; st.shared.f32 [%r1], %f1;
      setp.lt.u32 %p1, %lane, 2;
      @%p1 ld.global.f32 %f4, [%rd1+1024]; @%p1 st.shared.f32 [%r1+1024], %f4;
      bar.sync 0;
      ld.shared.f32 %f2, [%r1+4]; ld.shared.f32 %f3, [%r1+8];)"
                                   : R"(
      ld.global.f32 %f1, [%rd1]; ld.global.f32 %f2, [%rd1+4]; ld.global.f32 %f3, [%rd1+8];)";
  const std::string body = fmt::format(
      "mad.wide.u32 %rd1, %thread, 4, %data; {} add.f32 %f1, %f1, %f2; add.f32 %f1, %f1, %f3;"
      " st.global.f32 [%rd1+{}], %f1;",
      loads, kOutput);
  return lab::Rig(gpu, kMiB).run({body, kBlocks, kThreads, 0, kKiB * 2});
}

std::string teach(Json& document) {
  const gpu::Description gpu = gpu::load("8800gtx");
  std::vector<report::Row> reuse{{"Neighbours come from", "Read from DRAM", "Time"}};
  for (const bool shares : {false, true}) {
    const analysis::LaunchProfile profile = sum_neighbours(gpu, shares);
    const double bytes = profile.counter("dram_read_bytes");
    reuse.push_back({shares ? "shared memory" : "DRAM",
                     format_bytes(Bytes(static_cast<uint64_t>(bytes))),
                     report::format_time(profile.time)});
    document["reuse"].push_back(
        {{"shared", shares}, {"dram_read_bytes", bytes}, {"time_ns", profile.time.count()}});
  }
  std::vector<report::Row> banks{{"Stride in words", "Conflict", "Whole chip"}};
  for (const unsigned stride : {1, 2, 4, 8, 16, 17}) {
    const lab::Rate rate = lab::measure_shared_bandwidth(gpu, gpu.units, stride);
    const double passes = rate.profile.counter("shared_wavefronts");
    const long ways =
        std::lround(passes / (passes - rate.profile.counter("shared_bank_conflicts")));
    banks.push_back({std::to_string(stride), ways == 1 ? "none" : fmt::format("{}-way", ways),
                     report::format_rate(rate.per_second, "B/s")});
    document["banks"].push_back(
        {{"stride", stride}, {"ways", ways}, {"bandwidth", rate.per_second / 1e9}});
  }
  return paragraph(
             "Shared memory on the GeForce 8800 GTX. This GPU has no data cache: every load goes "
             "to "
             "DRAM, and 16 threads share one transaction only if they read an aligned run in "
             "order. "
             "Let each thread add three neighbouring elements. Two of its three loads are out of "
             "line, unless the block first copies its elements to shared memory:") +
         report::table(reuse, "lrr") + "\n" +
         paragraph(
             "Shared memory has 16 banks, each giving one word at a time to a half-warp. Threads "
             "that want different words of one bank take turns. A stride of 16 puts them all in "
             "one "
             "bank; one word of padding spreads them out again:") +
         report::table(banks, "rlr");
}

const LessonRegistration kRegistration({"shared", 20, "Reuse and bank conflicts on the 8800 GTX",
                                        teach});

}  // namespace
}  // namespace warpglass::cli
