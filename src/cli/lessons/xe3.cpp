// What Xe3 changes for a kernel: registers in smaller steps, and more tokens.

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/lessons/lesson.h"
#include "cli/lessons/pictures.h"
#include "cli/probing.h"
#include "gpu/load.h"
#include "gpu/thread_id.h"
#include "lab/kernels.h"
#include "probe/questions.h"
#include "report/format.h"

namespace warpglass::cli {
namespace {

constexpr unsigned kLoads = 32;
constexpr unsigned kRegisters = 128;

std::string teach(Json& document) {
  const gpu::Description xe2 = gpu::load("b580");
  const gpu::Description xe3 = gpu::load("xe3");
  std::vector<report::Row> threads{{"Registers"}, {"Xe2 threads"}, {"Xe3 threads"}};
  for (const unsigned registers : {64, 96, 128, 160, 192, 256}) {
    const unsigned before = gpu::waves_that_fit(xe2, registers);
    const unsigned after = gpu::waves_that_fit(xe3, registers);
    threads[0].push_back(std::to_string(registers));
    threads[1].push_back(std::to_string(before));
    threads[2].push_back(std::to_string(after));
    document["occupancy"].push_back({{"registers", registers}, {"xe2", before}, {"xe3", after}});
  }
  std::vector<report::Row> tokens{{"Tokens", "Cycles", "Out of tokens"}};
  for (const unsigned count : {16, 32}) {
    const std::vector<std::string> setting{fmt::format("unit.tokens={}", count)};
    const analysis::LaunchProfile profile =
        lab::Rig(gpu::load("xe3", setting), kMiB).run(lab::independent_loads(kLoads, kRegisters));
    const double stalled = profile.stalls[static_cast<size_t>(timing::Stall::Tokens)];
    tokens.push_back({std::to_string(count), fmt::format("{}", profile.counter("kernel_cycles")),
                      fmt::format("{:.0f}%", 100 * stalled)});
    document["tokens"].push_back({{"tokens", count}, {"cycles", profile.counter("kernel_cycles")}});
  }
  std::vector<report::Row> products{{"Multiply-adds a clock", "Dense", "Sparse"}};
  for (const gpu::Description* gpu : {&xe2, &xe3}) {
    const Json rates = ask_probe(
        *gpu, Json::array({probe::arithmetic("matrix", 1), probe::arithmetic("sparse_matrix", 1)}));
    const double dense = rates[0].get<double>() * 1e3 / gpu->clock.count();
    const double sparse = rates[1].get<double>() * 1e3 / gpu->clock.count();
    products.push_back(
        {gpu->architecture, fmt::format("{:.0f}", dense), fmt::format("{:.0f}", sparse)});
    document["products"].push_back({{"gpu", gpu->name}, {"dense", dense}, {"sparse", sparse}});
  }
  return paragraph(
             "Intel's Xe3 against Xe2. A vector engine has 64 KiB of registers in both. Xe2 gives "
             "a "
             "thread 128 or 256 of them; Xe3 gives them in steps of 32, so more threads fit:") +
         report::table(threads, "lrrrrrr") + "\n" +
         paragraph(fmt::format(
             "Each load in flight holds one of its thread's scoreboard tokens. With {} registers "
             "Xe2 "
             "has 16 and Xe3 has 32. Here is a kernel with {} independent loads at a time, on Xe3 "
             "with either number:",
             kRegisters, kLoads)) +
         report::table(tokens, "rrr") + "\n" +
         paragraph(
             "Xe3's matrix unit can also skip the zeros of a matrix that is half empty. Counting "
             "those zeros, one core does:") +
         report::table(products, "lrr");
}

/// What `sr0` reads in the first thread of each core, and which of its bits each field has.
Json topology_of(const gpu::Description& gpu) {
  lab::Rig rig(gpu, kKiB * 4);
  rig.run({"mov.u32 %r1, %smid; mad.wide.u32 %rd1, %block, 4, %data; st.global.u32 [%rd1], %r1;",
           gpu.units});
  Json readings = Json::array();
  for (const uint32_t core : rig.buffer<uint32_t>().first(gpu.units))
    readings.push_back(gpu::thread_id(gpu, core, 0, 0));

  const gpu::ThreadIdLimits limits = gpu::thread_id_limits(gpu).value_or(gpu::ThreadIdLimits{});
  gpu::Description largest = gpu;
  largest.units_per_cluster = limits.cores_per_slice;
  const auto field = [](unsigned count, const auto& id_of) {
    uint32_t bits = 0;
    for (unsigned number = 0; number < count; ++number) bits |= id_of(number);
    return bits;
  };
  const Json fields = {
      {"slice", field(limits.slices,
                      [&](unsigned slice) {
                        return gpu::thread_id(largest, slice * limits.cores_per_slice, 0, 0);
                      })},
      {"core", field(limits.cores_per_slice,
                     [&](unsigned core) { return gpu::thread_id(largest, core, 0, 0); })},
      {"engine", field(limits.engines_per_core,
                       [&](unsigned engine) { return gpu::thread_id(largest, 0, engine, 0); })},
      {"thread", field(limits.threads_per_engine,
                       [&](unsigned thread) { return gpu::thread_id(largest, 0, 0, thread); })}};
  return {{"architecture", gpu.architecture},
          {"readings", readings},
          {"fields", fields},
          {"most_slices", limits.slices},
          {"most_cores", limits.cores_per_slice},
          {"lanes", gpu.fp32_lanes()}};
}

/// A kernel that only waits for the L2, so that its speed is that of the threads that fit.
Json allocation_on(const gpu::Description& gpu, unsigned registers) {
  constexpr unsigned kBlocksPerCore = 480;  ///< Fills the last round, however many fit at once.
  const std::string body =
      "mov.u32 %r1, %lane; and.b32 %r2, %thread, 4095; mad.wide.u32 %rd2, %r2, 4, %data;\n" +
      lab::loop(24, "mad.wide.u32 %rd1, %r1, 4, %rd2; ld.global.cg.u32 %r1, [%rd1];") +
      "mov.b32 %f1, %r1;" + std::string(lab::kKeep);
  const analysis::LaunchProfile profile =
      lab::Rig(gpu, kMiB).run({body, kBlocksPerCore * gpu.units, gpu::kWarpSize, registers});
  const gpu::Unit& unit = gpu.unit;
  return {{"threads", gpu::waves_that_fit(gpu, registers)},
          {"given", round_up(std::max(registers, unit.min_registers), unit.register_granule)},
          {"file", unit.register_file.count() / (unit.wave_width * sizeof(uint32_t))},
          {"cycles", profile.counter("kernel_cycles")}};
}

/// What each of the 256 codes of an 8-bit format widens to.
Json values_of(const gpu::Description& gpu, std::string_view format) {
  constexpr unsigned kCodes = 256;
  lab::Rig rig(gpu, kKiB);
  rig.trace(
      {fmt::format("cvt.u16.u32 %h1, %lane; cvt.rn.f16x2.{}x2 %r1, %h1; mov.b32 {{%h2, %h3}}, %r1;"
                   " cvt.f32.f16 %f1, %h2; mad.wide.u32 %rd1, %lane, 4, %data;"
                   " st.global.f32 [%rd1], %f1;",
                   format),
       1, kCodes});
  Json values = Json::array();
  for (const float value : rig.buffer<float>().first(kCodes))
    values.push_back(std::isfinite(value) ? Json(value)
                                          : Json(std::isnan(value) ? "NaN" : "infinity"));
  return values;
}

/// The rows that a packed matrix stands for, found by multiplying it with the identity.
Json unpack_by_product(const gpu::Description& gpu) {
  constexpr unsigned kRows = 8;
  constexpr unsigned kColumns = 32;
  constexpr std::array<uint32_t, 6> kPairs{0x4, 0x8, 0xc, 0x9, 0xd, 0xe};
  constexpr std::array<uint32_t, 8> kOneToEight{0x3c00, 0x4000, 0x4200, 0x4400,
                                                0x4500, 0x4600, 0x4700, 0x4800};
  lab::Rig rig(gpu, kKiB * 4);
  // Each lane has two words of the matrix and one of its pattern and one of the identity.
  std::minstd_rand dice(1);
  for (unsigned lane = 0; lane < gpu::kWarpSize; ++lane) {
    const std::span<uint32_t> own = rig.buffer<uint32_t>().subspan(4 * lane, 4);
    for (unsigned word = 0; word < 2; ++word) {
      own[word] = kOneToEight[dice() % kOneToEight.size()];
      own[word] |= kOneToEight[dice() % kOneToEight.size()] << 16;
    }
    for (unsigned group = 0; group < 8; ++group)
      own[2] |= kPairs[dice() % kPairs.size()] << 4 * group;
    own[3] = lane % 4 == lane / 8 ? kOneToEight[0] << 16 * (lane / 4 % 2) : 0;
  }
  std::string body =
      R"(mad.wide.u32 %rd1, %lane, 16, %data; ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%rd1];
mov.b32 %r0, 0; mov.b32 %f0, 0; shr.u32 %r5, %lane, 2; and.b32 %r6, %lane, 3;
mad.wide.u32 %rd2, %r5, 128, %data; mad.wide.u32 %rd2, %r6, 8, %rd2;
)";
  for (unsigned quarter = 0; quarter < 4; ++quarter) {
    std::array<std::string_view, 4> identity{"%r0", "%r0", "%r0", "%r0"};
    identity[quarter] = "%r4";
    body += fmt::format(
        "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {{%f1, %f2, %f3, %f4}},"
        " {{%r1, %r0, %r2, %r0}}, {{{}}}, {{%f0, %f0, %f0, %f0}}, %r3, 0;\n"
        "st.global.v2.f32 [%rd2+{}], {{%f1, %f2}};\n",
        fmt::join(identity, ", "), kKiB.count() + 32 * quarter);
  }
  rig.trace({body, 1, gpu::kWarpSize});
  Json rows = Json::array();
  for (unsigned row = 0; row < kRows; ++row) {
    const auto values =
        rig.buffer<float>().subspan(kKiB.count() / sizeof(float) + row * kColumns, kColumns);
    rows.push_back(std::vector(values.begin(), values.end()));
  }
  return rows;
}

Json watch(const gpu::Description& gpu, const lab::Kernel& kernel) {
  return issues_of(lab::Rig(gpu, kMiB, watching(Cycles(4000))).run(kernel), kernel);
}

void illustrate(Json& pictures) {
  using Settings = std::vector<std::string>;
  const gpu::Description xe2 = gpu::load("b580");
  const gpu::Description xe3 = gpu::load("xe3");
  for (const gpu::Description& gpu :
       {gpu::load("a770"), xe2, xe3,
        gpu::load("xe3", Settings{"units_per_cluster=16", "units=256"})})
    pictures["topologies"].push_back(topology_of(gpu));

  // One core of Xe3, and the same core if it gave out registers as Xe2 does.
  Settings settings{"units=1", "units_per_cluster=1"};
  const gpu::Description fine = gpu::load("xe3", settings);
  settings.insert(settings.end(),
                  {fmt::format("unit.register_granule={}", xe2.unit.register_granule),
                   fmt::format("unit.min_registers={}", xe2.unit.min_registers)});
  const gpu::Description coarse = gpu::load("xe3", settings);
  for (const unsigned registers : {64, 96, 128, 160, 192, 256}) {
    pictures["registers"].push_back({{"registers", registers},
                                     {"xe2", allocation_on(coarse, registers)},
                                     {"xe3", allocation_on(fine, registers)}});
  }
  for (const unsigned count : {16, 32}) {
    const gpu::Description gpu = gpu::load("xe3", Settings{fmt::format("unit.tokens={}", count)});
    pictures["tokens"].push_back(watch(gpu, lab::independent_loads(kLoads, kRegisters)));
  }
  const lab::Kernel store{"mad.wide.u32 %rd1, %lane, 16, %data; cvt.rn.f32.u32 %f0, %lane;\n" +
                              lab::repeat(4, "fma.rn.f32 %f1$, %f0, %f0, %f0; // compute") +
                              "st.global.v4.f32 [%rd1], {%f10, %f11, %f12, %f13}; // store",
                          1, xe3.unit.wave_width};
  pictures["sends"] = {watch(xe2, store), watch(xe3, store)};
  pictures["formats"] = {
      {{"name", "HF8"}, {"exponent_bits", 4}, {"values", values_of(xe3, "e4m3")}},
      {{"name", "BF8"}, {"exponent_bits", 5}, {"values", values_of(xe3, "e5m2")}}};
  pictures["sparse"] = unpack_by_product(xe3);
}

const LessonRegistration kRegistration({"xe3", 50,
                                        "Registers, occupancy and tokens: Xe3 against Xe2", teach,
                                        illustrate});

}  // namespace
}  // namespace warpglass::cli
