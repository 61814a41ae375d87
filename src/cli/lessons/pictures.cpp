#include "cli/lessons/pictures.h"

#include <fmt/core.h>

#include <map>

namespace warpglass::cli {

Json issues_of(const analysis::LaunchProfile& profile, const lab::Kernel& kernel) {
  std::map<uint32_t, std::string> texts;
  for (const analysis::InstructionProfile& each : profile.instructions)
    texts[each.operation] = each.text;
  std::vector<timing::TimelineRun> runs = profile.timeline;
  std::erase_if(runs, [](const auto& run) { return run.stall != timing::Stall::Issued; });
  std::ranges::stable_sort(runs, {}, &timing::TimelineRun::start);
  const std::vector<std::string> notes = lab::Rig::notes_of(kernel);
  Json issues = Json::array();
  for (const timing::TimelineRun& run : runs) {
    issues.push_back({{"cycle", (run.start - runs.front().start).count()},
                      {"wave", run.wave},
                      {"lanes", static_cast<uint32_t>(run.lanes)},
                      {"text", texts[run.operation]},
                      {"note", notes[run.ptx_line]}});
  }
  return issues;
}

Json spans_of(const analysis::LaunchProfile& profile) {
  Json spans = Json::array();
  for (const timing::TimelineRun& run : profile.timeline) {
    if (!run.is_in_flight)
      spans.push_back({run.wave, run.start.count(), run.length.count(), name_of(run.stall)});
  }
  return spans;
}

Json access_of(const timing::AccessSample& access, const gpu::Description& gpu) {
  return {{"space", access.is_shared ? "shared" : "global"},
          {"bytes", access.bytes},
          {"cost", access.cost},
          {"addresses", access.addresses},
          {"banks", gpu.shared.banks},
          {"lanes_per_pass", gpu.shared.lanes_per_pass}};
}

Json strided_banks(const gpu::Description& gpu, unsigned stride) {
  const lab::Kernel kernel{
      .body = fmt::format("mov.u32 %r1, tile; mad.lo.u32 %r1, %lane, {}, %r1;\n"
                          "ld.volatile.shared.f32 %f1, [%r1];",
                          stride * sizeof(float)),
      .threads = gpu::kWarpSize,
      .shared = kKiB * 8};
  const std::vector<lab::Step> steps = lab::Rig(gpu, kKiB).trace(kernel);
  const auto load = std::ranges::find_if(steps, [](const auto& step) { return step.access.cost; });
  return access_of(load->access, gpu);
}

}  // namespace warpglass::cli
