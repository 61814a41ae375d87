// Shared memory on the first CUDA GPU: reuse, and banks.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "cli/lessons/pictures.h"
#include "cli/probing.h"
#include "gpu/load.h"
#include "probe/questions.h"
#include "report/format.h"
#include "report/gpus.h"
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
    const Json access = strided_banks(gpu, stride);
    const unsigned ways =
        access["cost"].get<unsigned>() * gpu.shared.lanes_per_pass / gpu::kWarpSize;
    document["banks"].push_back({{"stride", stride},
                                 {"ways", ways},
                                 {"bandwidth", probe::read_shared(gpu.units, stride)},
                                 {"access", access}});
  }
  document["banks"] = ask_probe(gpu, document["banks"]);
  for (const Json& row : document["banks"]) {
    banks.push_back({row["stride"].dump(), row["ways"] == 1 ? "none" : row["ways"].dump() + "-way",
                     report::format_rate(row["bandwidth"].get<double>() * 1e9, "B/s")});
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
         report::table(banks, "rlr") + "\n" +
         paragraph(
             "The 16 threads of a half-warp go through shared memory in step, so they can exchange "
             "data with no barrier; more need one. Blocks have no barrier at all, since one that "
             "waits keeps its SM from the block that it waits for.");
}

/// Each instruction of a traced kernel that has a note.
Json noted_steps(lab::Rig& rig, const lab::Kernel& kernel) {
  const std::vector<std::string> notes = lab::Rig::notes_of(kernel);
  Json steps = Json::array();
  for (const lab::Step& step : rig.trace(kernel)) {
    if (notes[step.ptx_line].empty() || step.lanes == 0) continue;
    steps.push_back({{"note", notes[step.ptx_line]},
                     {"warp", step.warp},
                     {"addresses", step.access.addresses},
                     {"values", step.values}});
  }
  return steps;
}

/// Two threads, of which each adds three neighbours among four elements.
Json small_reuse(const gpu::Description& gpu, bool shares) {
  const std::string body = shares ? R"(mov.u32 %r1, tile; mad.lo.u32 %r1, %lane, 4, %r1;
ld.global.u32 %r2, [%rd1]; // fetch
st.shared.u32 [%r1], %r2;
ld.global.u32 %r2, [%rd1+8]; // fetch
st.shared.u32 [%r1+8], %r2;
ld.shared.u32 %r3, [%r1]; // use
ld.shared.u32 %r4, [%r1+4]; // use
ld.shared.u32 %r5, [%r1+8]; // use)"
                                  : R"(ld.global.u32 %r3, [%rd1]; // read
ld.global.u32 %r4, [%rd1+4]; // read
ld.global.u32 %r5, [%rd1+8]; // read)";
  lab::Rig rig(gpu, kKiB);
  std::ranges::copy(std::array{3U, 1U, 4U, 5U}, rig.buffer<uint32_t>().begin());
  return noted_steps(rig, {"mad.wide.u32 %rd1, %lane, 4, %data;\n" + body, 1, 2, 0, kKiB});
}

/// Each thread leaves its number, counted from 1, and takes that of the thread opposite.
Json exchange(const gpu::Description& gpu, unsigned threads, bool has_barrier) {
  const std::string body = fmt::format(R"(mov.u32 %r1, tile; add.u32 %r2, %lane, 1;
mad.lo.u32 %r3, %lane, 4, %r1; xor.b32 %r4, %lane, {}; mad.lo.u32 %r4, %r4, 4, %r1;
st.volatile.shared.u32 [%r3], %r2; // write
{}
ld.volatile.shared.u32 %r5, [%r4]; // read)",
                                       threads - 1, has_barrier ? "bar.sync 0; // barrier" : "");
  lab::Rig rig(gpu, kKiB);
  return {{"threads", threads},
          {"barrier", has_barrier},
          {"steps", noted_steps(rig, {body, 1, threads, 0, kKiB})}};
}

/// Each block raises a flag, and looks for the last block's until its patience ends. Each takes so
/// much shared memory that an SM holds only one.
Json wait_for_last_block(const gpu::Description& gpu, unsigned blocks) {
  constexpr unsigned kRecords = 256;  ///< In words; the flags come first.
  const std::string body =
      fmt::format(R"(mov.u32 %r1, %clock; mov.u32 %r2, 0; mov.u32 %r5, %smid;
mad.wide.u32 %rd1, %block, 4, %data; st.volatile.global.u32 [%rd1], 1;
AGAIN: ld.volatile.global.u32 %r3, [%data+{}]; add.u32 %r2, %r2, 1;
setp.eq.u32 %p1, %r3, 0; setp.lt.and.u32 %p1, %r2, 10, %p1; @%p1 bra AGAIN;
mov.u32 %r4, %clock; mad.wide.u32 %rd2, %block, 16, %data;
st.global.v4.u32 [%rd2+{}], {{%r1, %r4, %r5, %r3}};)",
                  (blocks - 1) * sizeof(uint32_t), kRecords * sizeof(uint32_t));
  lab::Rig rig(gpu, kKiB * 4);
  rig.run({body, blocks, 1, 0, gpu.shared.size * 3 / uint64_t{4}});
  Json records = Json::array();
  for (unsigned block = 0; block < blocks; ++block) {
    const auto record = rig.buffer<uint32_t>().subspan(kRecords + 4 * block);
    records.push_back({{"start", record[0]},
                       {"end", record[1]},
                       {"unit", record[2]},
                       {"saw_flag", record[3] != 0}});
  }
  return records;
}

void illustrate(Json& pictures) {
  const gpu::Description gpu = gpu::load("8800gtx");
  const unsigned lockstep = gpu.unit.lockstep_lanes;
  pictures["machine"] = report::structure_of(gpu);
  pictures["reuse"] = {small_reuse(gpu, false), small_reuse(gpu, true)};
  pictures["exchanges"] = {exchange(gpu, lockstep, false), exchange(gpu, 4 * lockstep, false),
                           exchange(gpu, 4 * lockstep, true)};
  for (const unsigned blocks : {gpu.units, gpu.units + 1, 2 * gpu.units + 8})
    pictures["waits"].push_back(wait_for_last_block(gpu, blocks));
}

const LessonRegistration kRegistration({"shared", 20, "Reuse and bank conflicts on the 8800 GTX",
                                        teach, illustrate});

}  // namespace
}  // namespace warpglass::cli
