// Two ways to fill 64 lanes: four slots that the compiler packs, or plain SIMD.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "gpu/load.h"
#include "lab/memory.h"
#include "report/format.h"

namespace warpglass::cli {
namespace {

using enum lab::Arithmetic;

std::string teach(Json& document) {
  const gpu::Description old = gpu::load("hd6950");
  const gpu::Description recent = gpu::load("rx6900xt", std::vector<std::string>{"mode=cu"});
  const auto compare = [&](const char* list, const std::string& what, double first, double second) {
    document[list].push_back({{"what", what}, {"hd6950", first}, {"rx6900xt", second}});
    return report::Row{what, fmt::format("{:.0f}", first), fmt::format("{:.0f}", second)};
  };

  std::vector<report::Row> chains{{"FP32 results a clock", "HD 6950", "RX 6900 XT", "Slots full"}};
  for (const unsigned count : {1, 2, 4}) {
    const lab::Rate packed = lab::measure_rate(old, Fp32Fma, 1, count);
    chains.push_back(compare("chains", report::count_of(count, "chain") + " in each thread",
                             packed.per_clock,
                             lab::measure_rate(recent, Fp32Fma, 1, count).per_clock));
    chains.back().push_back(fmt::format("{:.0f}%", packed.profile.counter("slots_filled_pct")));
  }
  std::vector<report::Row> rates{{"Results a clock", "HD 6950", "RX 6900 XT"}};
  for (const auto& [what, kind] : {std::pair{"FP64 fma()", Fp64Fma},
                                   {"FP64 a * b + c", Fp64MultiplyThenAdd},
                                   {"INT16 add", Int16Add},
                                   {"INT32 add", Int32Add},
                                   {"INT64 add", Int64Add},
                                   {"INT32 multiply", Int32MultiplyAdd},
                                   {"Reciprocal root", ReciprocalRoot}}) {
    rates.push_back(compare("rates", what, lab::measure_rate(old, kind).per_clock,
                            lab::measure_rate(recent, kind).per_clock));
  }
  std::vector<report::Row> latencies{{"Latency in ns", "HD 6950", "RX 6900 XT"}};
  for (const auto& [what, path] : {std::pair{"LDS", lab::Path::Shared},
                                   {"Uniform load", lab::Path::Scalar},
                                   {"Texture", lab::Path::Texture},
                                   {"Vector load", lab::Path::Vector}}) {
    const auto nanoseconds = [&, path = path](const gpu::Description& gpu) {
      return lab::measure_latency(gpu, path) * 1e3 / gpu.clock.count();
    };
    latencies.push_back(compare("latencies", what, nanoseconds(old), nanoseconds(recent)));
  }
  return paragraph(
             "64 lanes against 64: one SIMD engine of the Radeon HD 6950, and one CU of the RX "
             "6900 XT. The HD 6950 has 16 lanes of four slots, and its compiler must find four "
             "independent operations in one thread to fill an instruction. The RX 6900 XT fills "
             "its lanes from other threads, so further chains gain it little:") +
         report::table(chains, "lrrr") + "\n" +
         paragraph(
             "Wide operations take several slots. A 16-bit result needs a mask after it, where "
             "RDNA 2 packs two in a lane, and a carry must be moved between the slots' register "
             "banks:") +
         report::table(rates, "lrr") + "\n" +
         paragraph(
             "The HD 6950 runs loads and arithmetic in separate clauses, and pays to switch each "
             "way. RDNA 2 has no clauses, and a scalar path for addresses that a wave shares:") +
         report::table(latencies, "lrr");
}

const LessonRegistration kRegistration({"vliw", 40, "The HD 6950's VLIW4 against the RX 6900 XT",
                                        teach});

}  // namespace
}  // namespace warpglass::cli
