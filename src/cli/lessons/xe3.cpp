// What Xe3 changes for a kernel: registers in smaller steps, and more tokens.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "gpu/load.h"
#include "lab/memory.h"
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
        lab::run_independent_loads(gpu::load("xe3", setting), kLoads, kRegisters);
    const double stalled = profile.stalls[static_cast<size_t>(timing::Stall::Tokens)];
    tokens.push_back({std::to_string(count), fmt::format("{}", profile.counter("kernel_cycles")),
                      fmt::format("{:.0f}%", 100 * stalled)});
    document["tokens"].push_back({{"tokens", count}, {"cycles", profile.counter("kernel_cycles")}});
  }
  std::vector<report::Row> products{{"Multiply-adds a clock", "Dense", "Sparse"}};
  for (const gpu::Description* gpu : {&xe2, &xe3}) {
    const double dense = lab::measure_rate(*gpu, lab::Arithmetic::DenseMatrix).per_clock;
    const double sparse = lab::measure_rate(*gpu, lab::Arithmetic::SparseMatrix).per_clock;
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

const LessonRegistration kRegistration({"xe3", 50,
                                        "Registers, occupancy and tokens: Xe3 against Xe2", teach});

}  // namespace
}  // namespace warpglass::cli
