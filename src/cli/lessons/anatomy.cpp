// From one core to a GPU, after P. Bulić's "Anatomy of a GPU".

#include <fmt/core.h>

#include <map>

#include "cli/lessons/lesson.h"
#include "cli/lessons/pictures.h"
#include "gpu/load.h"
#include "report/format.h"
#include "support/error.h"
#include "timing/power.h"

namespace warpglass::cli {
namespace {

constexpr unsigned kElements = 128;
constexpr Bytes kVectors{3 * kElements * sizeof(float)};
constexpr std::array kMachines{"anatomy-1core", "anatomy-2core", "anatomy-1sm", "anatomy-16sm"};

struct Run {
  gpu::Description gpu;
  lab::Kernel kernel;
  analysis::LaunchProfile profile;
  std::vector<lab::Step> steps;

  double passes() const { return profile.counter("global_store_instructions") / gpu.units; }
  double watts() const { return profile.energy.count() / profile.time.count() * 1e9; }
};

/// Each core or SM takes an equal run of the elements, a wave's width at a time.
lab::Kernel kernel_for(const gpu::Description& gpu) {
  const unsigned lanes = gpu.unit.wave_width;
  const unsigned share = kElements / gpu.units;
  const std::string first = gpu.units == 1 ? "" : fmt::format("{} × unit + ", share);
  std::string body =
      fmt::format("mad.lo.u32 %r1, %block, {}, %lane; // i = {}lane\n", share, first);
  if (share > lanes) body += "mov.u32 %r2, 0; // done = 0\nAGAIN: .pragma \"nounroll\";\n";
  body += R"(mad.wide.u32 %rd1, %r1, 4, %data; // offset = 4 × i
ld.global.f32 %f1, [%rd1]; // a = A[i]
ld.global.f32 %f2, [%rd1+512]; // b = B[i]
add.f32 %f3, %f1, %f2; // c = a + b
st.global.f32 [%rd1+1024], %f3; // C[i] = c
)";
  if (share > lanes) {
    body += fmt::format(R"(add.u32 %r1, %r1, {0}; // i = i + {0}
add.u32 %r2, %r2, 1; // done = done + 1
setp.lt.u32 %p1, %r2, {1}; // is done < {1}?
@%p1 bra AGAIN; // if so, go round)",
                        lanes, share / lanes);
  }
  return {body, gpu.units, lanes};
}

Run add_vectors(const std::string& machine, const std::vector<std::string>& settings = {}) {
  Run run{gpu::load(machine, settings)};
  run.kernel = kernel_for(run.gpu);
  lab::Rig rig(run.gpu, kVectors, watching(Cycles(4000)));
  const std::span<float> data = rig.buffer<float>();
  for (unsigned i = 0; i < kElements; ++i) {
    data[i] = static_cast<float>(i);
    data[kElements + i] = static_cast<float>(100 * i);
  }
  run.profile = rig.run(run.kernel);
  for (unsigned i = 0; i < kElements; ++i) {
    if (data[2 * kElements + i] != data[i] + data[kElements + i]) fail("{} added wrongly", machine);
  }
  run.steps = rig.trace(run.kernel);
  return run;
}

/// What the first unit issued, with the `values` that this left in the lanes of every unit.
Json steps_of(const Run& run) {
  const std::vector<std::string> notes = lab::Rig::notes_of(run.kernel);
  std::map<std::pair<std::string, uint64_t>, std::vector<const lab::Step*>> executions;
  for (const lab::Step& step : run.steps)
    executions[{notes[step.ptx_line], step.block}].push_back(&step);
  std::map<std::string, size_t> issued;
  Json steps = Json::array();
  for (const Json& issue : issues_of(run.profile, run.kernel)) {
    const std::string note = issue["note"];
    if (note.empty()) continue;
    const size_t execution = issued[note]++;
    const bool is_float =
        note.starts_with("a =") || note.starts_with("b =") || note.starts_with("c =");
    std::vector<uint32_t> values;
    for (unsigned unit = 0; unit < run.gpu.units; ++unit) {
      const std::vector<uint32_t>& bits = executions.at({note, unit}).at(execution)->values;
      for (unsigned lane = 0; lane < run.gpu.unit.wave_width && !bits.empty(); ++lane)
        values.push_back(is_float ? static_cast<uint32_t>(std::bit_cast<float>(bits[lane]))
                                  : bits[lane]);
    }
    steps.push_back({{"cycle", issue["cycle"]}, {"note", note}, {"values", values}});
  }
  return steps;
}

/// The first pass of one SM: what it fetched in each cycle, and what its lanes then held.
std::string first_pass(const Run& run) {
  const unsigned lanes = run.gpu.unit.wave_width;
  std::vector<report::Row> rows{{"Cycle", "Fetched once"}};
  for (unsigned lane = 0; lane < lanes; ++lane) rows[0].push_back(fmt::format("Lane {}", lane));
  for (const Json& step : steps_of(run)) {
    std::string note = step["note"];
    if (const size_t times = note.find("×"); times != std::string::npos)
      note.replace(times, std::string_view("×").size(), "*");
    report::Row& row = rows.emplace_back(report::Row{step["cycle"].dump(), note});
    for (const Json& value : step["values"]) row.push_back(value.dump());
    row.resize(2 + lanes);
    if (note.ends_with("go round")) break;
  }
  return report::table(rows, "rl" + std::string(lanes, 'r')) + "\n";
}

std::string teach(Json& document) {
  std::vector<Run> runs;
  std::vector<report::Row> rows{
      {"Machine", "Clock", "Passes", "Cycles", "Time", "Power", "Energy"}};
  for (const char* name : kMachines) {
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
             "first pass of one SM, with what each instruction leaves in each lane's register.") +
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

void illustrate(Json& pictures) {
  for (const char* name : kMachines) {
    const Run run = add_vectors(name);
    pictures["machines"].push_back({{"units", run.gpu.units},
                                    {"unit", run.gpu.unit.name},
                                    {"lanes", run.gpu.unit.wave_width},
                                    {"mhz", run.gpu.clock.count()},
                                    {"elements", kElements},
                                    {"steps", steps_of(run)}});
  }
  for (unsigned clock = 500; clock <= 1000; clock += 50) {
    const std::string setting = fmt::format("clock.mhz={}", clock);
    const Run lowered = add_vectors(kMachines[0], {setting});
    const Run held = add_vectors(kMachines[0], {setting, "power.volts_at_half_clock=1"});
    pictures["power"].push_back({{"mhz", clock},
                                 {"volts", timing::volts_at(lowered.gpu, lowered.gpu.clock)},
                                 {"watts", lowered.watts()},
                                 {"watts_at_full_voltage", held.watts()},
                                 {"time_ns", lowered.profile.time.count()}});
  }
}

const LessonRegistration kRegistration({"anatomy", 10, "From one core to 16 SMs: passes and power",
                                        teach, illustrate});

}  // namespace
}  // namespace warpglass::cli
