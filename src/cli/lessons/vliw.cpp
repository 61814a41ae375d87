// Two ways to fill 64 lanes: four slots that the compiler packs, or plain SIMD.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "cli/lessons/pictures.h"
#include "cli/probing.h"
#include "gpu/load.h"
#include "probe/questions.h"
#include "report/format.h"

namespace warpglass::cli {
namespace {

constexpr std::array kChains{1U, 2U, 4U};
constexpr std::pair<const char*, const char*> kRates[] = {
    {"FP64 fma()", "fp64_fma"},  {"FP64 a * b + c", "fp64_multiply_add"},
    {"INT16 add", "int16_add"},  {"INT32 add", "int32_add"},
    {"INT64 add", "int64_add"},  {"INT32 multiply", "int32_mul"},
    {"Reciprocal root", "rsqrt"}};
constexpr std::pair<const char*, const char*> kPaths[] = {{"LDS", "shared"},
                                                          {"Uniform load", "scalar"},
                                                          {"Texture", "texture"},
                                                          {"Vector load", "vector"}};

/// Rates are in results a clock of one unit, and latencies in nanoseconds.
Json measure(const gpu::Description& gpu) {
  Json lists;
  for (const unsigned count : kChains) {
    lists["chains"][report::count_of(count, "chain") + " in each thread"] =
        probe::arithmetic("fp32_fma", 1, count);
  }
  for (const auto& [what, type] : kRates) lists["rates"][what] = probe::arithmetic(type, 1);
  for (const auto& [what, path] : kPaths) lists["latencies"][what] = probe::chase(path);
  lists = ask_probe(gpu, lists);
  for (const char* list : {"chains", "rates"}) {
    for (Json& rate : lists[list]) rate = rate.get<double>() * 1e3 / gpu.clock.count();
  }
  return lists;
}

std::string teach(Json& document) {
  const Json old = measure(gpu::load("hd6950"));
  const Json recent = measure(gpu::load("rx6900xt", std::vector<std::string>{"mode=cu"}));
  const auto compare = [&](const char* list, const char* heading) {
    std::vector<report::Row> rows{{heading, "HD 6950", "RX 6900 XT"}};
    for (const auto& item : old[list].items()) {
      const double first = item.value();
      const double second = recent[list][item.key()];
      document[list].push_back({{"what", item.key()}, {"hd6950", first}, {"rx6900xt", second}});
      rows.push_back({item.key(), fmt::format("{:.0f}", first), fmt::format("{:.0f}", second)});
    }
    return report::table(rows, "lrr");
  };
  const std::string chains = compare("chains", "FP32 results a clock");
  const std::string rates = compare("rates", "Results a clock");
  const std::string latencies = compare("latencies", "Latency in ns");
  return paragraph(
             "64 lanes against 64: one SIMD engine of the Radeon HD 6950, and one CU of the RX "
             "6900 XT. The HD 6950 has 16 lanes of four slots, and its compiler must find four "
             "independent operations in one thread to fill an instruction. The RX 6900 XT fills "
             "its lanes from other threads, so further chains gain it little:") +
         chains + "\n" +
         paragraph(
             "Wide operations take several slots. A 16-bit result needs a mask after it, where "
             "RDNA 2 packs two in a lane, and a carry must be moved between the slots' register "
             "banks:") +
         rates + "\n" +
         paragraph(
             "The HD 6950 runs loads and arithmetic in separate clauses, and pays to switch each "
             "way. RDNA 2 has no clauses, and a scalar path for addresses that a wave shares:") +
         latencies;
}

/// `work` between a load and a store of four floats, %f1 to %f4. Each of its lines is noted.
lab::Kernel around(std::string_view work, unsigned threads) {
  return {fmt::format("mad.wide.u32 %rd1, %lane, 16, %data;\n"
                      "ld.global.v4.f32 {{%f1, %f2, %f3, %f4}}, [%rd1];\n{}\n"
                      "st.volatile.shared.v4.f32 [tile], {{%f1, %f2, %f3, %f4}};",
                      work),
          1, threads, 0, kKiB};
}

std::string chains_of(unsigned chains, unsigned length) {
  std::string round;
  for (unsigned chain = 1; chain <= chains; ++chain)
    round += fmt::format("fma.rn.f32 %f{0}, %f{0}, %f{0}, %f{0}; // work\n", chain);
  return lab::repeat(length, round);
}

Json watch(const gpu::Description& gpu, const lab::Kernel& kernel) {
  lab::Rig rig(gpu, kMiB, {.sample = false, .cold_caches = false, .timeline = Cycles(20'000)});
  rig.run(kernel);
  const analysis::LaunchProfile profile = rig.run(kernel);
  return {{"issues", issues_of(profile, kernel)}, {"spans", spans_of(profile)}};
}

void illustrate(Json& pictures) {
  const gpu::Description gpu = gpu::load("hd6950");
  const unsigned width = gpu.unit.wave_width;
  const std::pair<const char*, std::string> kernels[] = {
      {"float", chains_of(1, 8)},
      {"float2", chains_of(2, 4)},
      {"float4", chains_of(4, 2)},
      {"normalise",
       R"(mul.f32 %f5, %f1, %f1; fma.rn.f32 %f5, %f2, %f2, %f5; fma.rn.f32 %f5, %f3, %f3, %f5; // work
rsqrt.approx.ftz.f32 %f6, %f5; mul.f32 %f1, %f1, %f6; mul.f32 %f2, %f2, %f6; mul.f32 %f3, %f3, %f6; // work)"},
      {"int multiply",
       "mov.b32 %r1, %f1; mov.b32 %r2, %f2;\n" +
           lab::repeat(2, "mad.lo.u32 %r1, %r1, %r1, %r2; mad.lo.u32 %r2, %r2, %r2, 7; // work") +
           "mov.b32 %f1, %r1; mov.b32 %f2, %r2;"},
      {"int64 add",
       "mov.b64 %rd2, {%f1, %f2}; mov.b64 %rd3, {%f3, %f4};\n" +
           lab::repeat(1, "add.u64 %rd2, %rd2, %rd3; add.u64 %rd3, %rd3, %rd2; // work") +
           "mov.b64 {%f1, %f2}, %rd2; mov.b64 {%f3, %f4}, %rd3;"}};
  for (const auto& [name, work] : kernels)
    pictures["bundles"].push_back(
        {{"name", name}, {"issues", watch(gpu, around(work, width))["issues"]}});

  const std::string pass = "ld.global.f32 %f1, [%rd1]; // fetch\n" + chains_of(1, 8) +
                           "cvt.rzi.u32.f32 %r1, %f1; mad.wide.u32 %rd1, %r1, 4, %rd1; // work\n";
  for (const unsigned waves : {1, 2, 4}) {
    const std::string body = "mad.wide.u32 %rd1, %lane, 4, %data;\n" + lab::repeat(3, pass) +
                             "st.volatile.shared.f32 [tile], %f1;";
    pictures["clauses"].push_back(watch(gpu, {body, 1, waves * width, 0, kKiB}));
  }
  for (const auto& [waves, chains] : {std::pair{1U, 1U}, {2, 1}, {1, 4}, {2, 4}}) {
    pictures["filling"].push_back(
        {{"waves", waves},
         {"chains", chains},
         {"issues", watch(gpu, around(chains_of(chains, 24), waves * width))["issues"]}});
  }
  pictures["wave_width"] = width;
  pictures["issue_interval"] = gpu.unit.issue_interval.count();
  pictures["wave_issue_interval"] = gpu.unit.wave_issue_interval.count();
  pictures["clause_switch"] = gpu.unit.clause_switch.count();
}

const LessonRegistration kRegistration({"vliw", 40, "The HD 6950's VLIW4 against the RX 6900 XT",
                                        teach, illustrate});

}  // namespace
}  // namespace warpglass::cli
