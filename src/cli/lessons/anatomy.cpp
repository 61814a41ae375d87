// From one core to a GPU, after P. Bulić's "Anatomy of a GPU".

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/lessons/lesson.h"
#include "gpu/load.h"
#include "lab/rig.h"
#include "report/format.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

constexpr unsigned kElements = 128;
constexpr Cycles kTimeline{200};

struct Run {
  gpu::Description gpu;
  lab::Kernel kernel;
  analysis::LaunchProfile profile;
  std::vector<float> vectors;  ///< A, B and C, one after another.

  double passes() const { return profile.counter("global_store_instructions") / gpu.units; }
  double watts() const { return profile.energy.count() / profile.time.count() * 1e9; }
};

/// Each core or SM takes an equal run of the elements, a wave's width at a time.
Run add_vectors(const std::string& machine, const std::vector<std::string>& settings = {}) {
  Run run{gpu::load(machine, settings)};
  const unsigned lanes = run.gpu.unit.wave_width;
  const unsigned share = kElements / run.gpu.units;
  run.kernel = {fmt::format(R"(mad.lo.u32 %r1, %block, {0}, %lane;
mad.wide.u32 %rd1, %r1, 4, %data;
mov.u32 %r2, 0;
AGAIN: .pragma "nounroll";
ld.global.f32 %f1, [%rd1];
ld.global.f32 %f2, [%rd1+512];
add.f32 %f3, %f1, %f2;
st.global.f32 [%rd1+1024], %f3;
add.u64 %rd1, %rd1, {2};
add.u32 %r2, %r2, {1};
setp.lt.u32 %p1, %r2, {0};
@%p1 bra AGAIN;)",
                            share, lanes, lanes * sizeof(float)),
                run.gpu.units, lanes};
  lab::Rig rig(run.gpu, Bytes(3 * kElements * sizeof(float)), {.timeline = kTimeline});
  const std::span<float> data = rig.buffer<float>();
  for (unsigned i = 0; i < kElements; ++i) {
    data[i] = static_cast<float>(i);
    data[kElements + i] = static_cast<float>(100 * i);
  }
  run.profile = rig.run(run.kernel);
  run.vectors.assign(data.begin(), data.end());
  for (unsigned i = 0; i < kElements; ++i) {
    if (data[2 * kElements + i] != data[i] + data[kElements + i]) fail("{} added wrongly", machine);
  }
  return run;
}

/// The first pass of one SM: what it fetched in each cycle, and what its lanes' registers then
/// held.
std::string first_pass(const Run& run) {
  std::vector<std::string> lines(1);
  std::istringstream text(lab::Rig::text_of(run.kernel));
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  const unsigned lanes = run.gpu.unit.wave_width;
  std::vector<report::Row> rows{{"Cycle", "Fetched once"}};
  for (unsigned lane = 0; lane < lanes; ++lane) rows[0].push_back(fmt::format("Lane {}", lane));
  unsigned vector = 0;
  bool is_in_loop = false;
  for (const timing::TimelineRun& step : run.profile.timeline) {
    const std::string& line = lines[step.ptx_line];
    is_in_loop |= line.starts_with("ld.global");
    if (step.stall != timing::Stall::Issued || !is_in_loop) continue;
    report::Row& row = rows.emplace_back(report::Row{std::to_string(step.start.count()), line});
    row.resize(2 + lanes);
    if (line.starts_with("ld.global") || line.starts_with("add.f32")) {
      vector = line.starts_with("add") ? 2 : line.find("512") != std::string::npos ? 1 : 0;
      for (unsigned lane = 0; lane < lanes; ++lane) {
        row[2 + lane] = fmt::format("{}", run.vectors[vector * kElements + lane]);
      }
    }
    if (line.ends_with("AGAIN;")) break;
  }
  return report::table(rows, "rl" + std::string(lanes, 'r')) + "\n";
}

std::string teach(Json& document) {
  std::vector<Run> runs;
  std::vector<report::Row> rows{
      {"Machine", "Clock", "Passes", "Cycles", "Time", "Power", "Energy"}};
  for (const char* name : {"anatomy-1core", "anatomy-2core", "anatomy-1sm", "anatomy-16sm"}) {
    const Run& run = runs.emplace_back(add_vectors(name));
    const analysis::LaunchProfile& profile = run.profile;
    rows.push_back({name, fmt::format("{} MHz", profile.clock.count()),
                    fmt::format("{}", run.passes()), std::to_string(profile.cycles.count()),
                    report::format_time(profile.time), fmt::format("{:.2f} W", run.watts()),
                    fmt::format("{:.0f} nJ", profile.energy.count() * 1e9)});
    document["machines"].push_back({{"gpu", name},
                                    {"passes", std::lround(run.passes())},
                                    {"cycles", profile.cycles.count()},
                                    {"time_ns", profile.time.count()},
                                    {"watts", run.watts()},
                                    {"energy_j", profile.energy.count()}});
  }
  const double halved = runs[1].watts() / runs[0].watts();
  const double kept =
      add_vectors("anatomy-2core", {"power.unit_nanofarads=1"}).watts() / runs[0].watts();
  document["two_core_power"] = {{"half_capacitance_each", halved}, {"full_capacitance_each", kept}};

  return paragraph(
             "Anatomy of a GPU: C = A + B on 128 floats, with A[i] = i and B[i] = 100 i. A pass is "
             "two loads, an add, a store and the loop's bookkeeping.") +
         paragraph(
             "An SM fetches and decodes each instruction once for its 8 lanes. Each lane has "
             "registers of its own, so the same instruction works on different data. Here is the "
             "first pass of one SM, with what the loads and the add leave in each lane's register; "
             "a 64-bit add takes two instructions.") +
         first_pass(runs[2]) + paragraph("The same kernel on four machines:") +
         report::table(rows, "lrrrrrr") + "\n" +
         paragraph(fmt::format(
             "Power is C V^2 f, and half the clock needs only 60% of the voltage. So two cores at "
             "half the clock finish about as soon as one, on {:.2f} of its power if each has half "
             "of its capacitance, or on {:.2f} if each keeps all of it. P. Bulic's lecture "
             "\"Anatomy of a GPU\", which this lesson follows, gives the second figure; its own "
             "inputs come to the first.",
             halved, kept));
}

const LessonRegistration kRegistration({"anatomy", 10, "From one core to 16 SMs: passes and power",
                                        teach});

}  // namespace
}  // namespace warpglass::cli
