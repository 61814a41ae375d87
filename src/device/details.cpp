#include "device/details.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "support/text.h"

namespace warpglass::device {
namespace {

constexpr size_t kMostPtxLines = 20'000;
constexpr unsigned kSharedSteps = 128;

Json ptx_listing(const Function& function, const timing::LaunchProfile& profile) {
  const exec::Kernel& kernel = function.kernel();
  std::map<unsigned, ptx::SourceLine> sources;
  for (const exec::Routine& routine : kernel.routines()) {
    if (routine.code.unit != kernel.entry().unit) continue;
    for (const ptx::Instruction& instruction : routine.code.body)
      sources.emplace(instruction.ptx_line, instruction.source);
  }
  std::map<unsigned, double> shares;
  for (const timing::PtxLineProfile& line : profile.ptx_lines) shares[line.ptx_line] = line.share;

  Json listing = Json::array();
  std::istringstream text(function.module().ptx().at(kernel.entry().unit));
  unsigned number = 1;
  for (std::string line; std::getline(text, line) && listing.size() < kMostPtxLines; ++number) {
    const auto source = sources.find(number);
    if (source == sources.end()) continue;
    const auto [file, source_line] = source->second;
    listing.push_back({{"ptx_line", number},
                       {"text", trim(line)},
                       {"file", file != ptx::kNone ? kernel.program().files.at(file) : ""},
                       {"line", source_line},
                       {"share", shares[number]}});
  }
  return listing;
}

Json occupancy_curves(const gpu::Description& gpu, const gpu::BlockNeeds& block) {
  Json curves = {{"registers", Json::array()}, {"shared_bytes", Json::array()}};
  for (unsigned registers = 1; registers <= gpu.limits.registers_per_thread; ++registers) {
    curves["registers"].push_back(
        {registers, gpu::occupancy(gpu, {block.threads, registers, block.shared}).fraction});
  }
  for (unsigned step = 0; step <= kSharedSteps; ++step) {
    const Bytes shared = gpu.shared.size * step / kSharedSteps;
    curves["shared_bytes"].push_back(
        {shared.count(),
         gpu::occupancy(gpu, {block.threads, block.registers_per_thread, shared}).fraction});
  }
  return curves;
}

}  // namespace

Json details_of(const gpu::Description& gpu, const Function& function, const gpu::BlockNeeds& block,
                const timing::LaunchProfile& profile) {
  Json waves = Json::array();
  for (const timing::TimelineRun& run : profile.timeline) {
    waves.push_back(
        {run.wave, run.start.count(), run.length.count(), name_of(run.stall), run.ptx_line});
  }
  return {{"symbol", function.kernel().name()},
          {"ptx", ptx_listing(function, profile)},
          {"occupancy", occupancy_curves(gpu, block)},
          {"waves", waves}};
}

}  // namespace warpglass::device
