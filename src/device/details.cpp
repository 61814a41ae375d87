#include "device/details.h"

#include <map>
#include <sstream>

#include "support/text.h"

namespace warpglass::device {
namespace {

constexpr size_t kMostPtxLines = 20'000;
constexpr unsigned kSharedSteps = 128;

std::vector<records::PtxLine> ptx_listing(const Function& function,
                                          const analysis::LaunchProfile& profile) {
  const exec::Kernel& kernel = function.kernel();
  std::map<unsigned, ptx::SourceLine> sources;
  for (const exec::Routine& routine : kernel.routines()) {
    if (routine.code.unit != kernel.entry().unit) continue;
    for (const ptx::Instruction& instruction : routine.code.body)
      sources.emplace(instruction.ptx_line, instruction.source);
  }
  std::map<unsigned, double> shares;
  for (const analysis::PtxLineProfile& line : profile.ptx_lines) shares[line.ptx_line] = line.share;

  std::vector<records::PtxLine> listing;
  std::istringstream text(function.code().ptx.at(kernel.entry().unit));
  unsigned number = 1;
  for (std::string line; std::getline(text, line) && listing.size() < kMostPtxLines; ++number) {
    const auto source = sources.find(number);
    if (source == sources.end()) continue;
    const auto [file, source_line] = source->second;
    listing.push_back({number, std::string(trim(line)),
                       file != ptx::kNone ? kernel.program().files.at(file) : "", source_line,
                       shares[number]});
  }
  return listing;
}

records::Named<records::Details::Curve> occupancy_curves(const gpu::Description& gpu,
                                                         const gpu::BlockNeeds& block) {
  records::Details::Curve by_registers;
  for (unsigned registers = 1; registers <= gpu.limits.registers_per_thread; ++registers) {
    by_registers.emplace_back(
        registers, gpu::occupancy(gpu, {block.threads, registers, block.shared}).fraction);
  }
  records::Details::Curve by_shared;
  for (unsigned step = 0; step <= kSharedSteps; ++step) {
    const Bytes shared = gpu.shared.size * step / kSharedSteps;
    by_shared.emplace_back(
        shared.count(),
        gpu::occupancy(gpu, {block.threads, block.registers_per_thread, shared}).fraction);
  }
  return {{{"registers", by_registers}, {"shared_bytes", by_shared}}};
}

}  // namespace

records::Details details_of(const gpu::Description& gpu, const Function& function,
                            const gpu::BlockNeeds& block, const analysis::LaunchProfile& profile) {
  records::Details details{function.kernel().name(), ptx_listing(function, profile),
                           occupancy_curves(gpu, block)};
  for (const timing::TimelineRun& run : profile.timeline) {
    (run.is_in_flight ? details.in_flight : details.waves)
        .emplace_back(run.wave, run.start, run.length, name_of(run.stall), run.ptx_line);
  }
  for (const analysis::InstructionProfile& each : profile.instructions) {
    if (details.instructions.size() == kMostPtxLines) break;
    details.instructions.push_back({each.text, each.ptx_line, each.executions, each.share,
                                    std::string(name_of(each.main_stall)), each.active_lanes,
                                    each.sectors, each.conflicts});
  }
  details.banks = gpu.shared.banks;
  details.lanes_per_pass = gpu.shared.lanes_per_pass;
  for (const auto& [ptx_line, masks, access] : profile.samples) {
    if (details.samples.size() == kMostPtxLines) break;
    const char* space = access.addresses.empty() ? "" : access.is_shared ? "shared" : "global";
    details.samples.push_back(
        {ptx_line, masks, space, access.bytes, access.cost, access.addresses});
  }
  return details;
}

}  // namespace warpglass::device
