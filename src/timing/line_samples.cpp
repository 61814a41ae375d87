#include "timing/line_samples.h"

#include <bit>

namespace warpglass::timing {
namespace {

constexpr unsigned kWatchedExecutions = 256;
constexpr size_t kMostMasks = 16;

}  // namespace

AccessSample sample_of(const gpu::Description& gpu, const exec::Access& access) {
  const Coalescer coalescer(gpu);
  const Lanes lanes{access.addresses, access.lanes, access.bytes};
  AccessSample sample{.is_shared = access.space == ptx::Space::Shared,
                      .is_store = access.kind != exec::AccessKind::Load,
                      .bytes = access.bytes};
  uint64_t origin = 0;
  if (sample.is_shared) {
    sample.cost = coalescer.shared_passes(lanes, access.kind == exec::AccessKind::Atomic).passes;
  } else {
    LineList lines;
    coalescer.coalesce(lanes, lines);
    origin = UINT64_MAX;
    for (const LineAccess& line : lines) {
      sample.cost += count_of(line.sectors);
      origin = std::min(origin, line.address - line.address % kWindowBytes);
    }
  }
  for (const unsigned lane : exec::each_lane(access.lanes))
    sample.addresses.emplace_back(lane, access.addresses[lane] - origin);
  return sample;
}

void LineSampler::see_lanes(const exec::Op& op, exec::LaneMask executing) {
  Watched& line = lines_[op.instruction->ptx_line];
  if (line.executions <= kWatchedExecutions) ++line.executions;
  if (line.executions > kWatchedExecutions) return;
  auto& masks = line.sample.masks;
  const auto known = std::ranges::find(masks, executing, &std::pair<uint32_t, unsigned>::first);
  if (known != masks.end()) {
    ++known->second;
  } else if (masks.size() < kMostMasks) {
    masks.emplace_back(executing, 1);
  }
}

void LineSampler::see_access(const exec::Op& op, const exec::Access& access) {
  const bool is_drawn = access.space == ptx::Space::Shared || access.space == ptx::Space::Global;
  if (!is_drawn || access.owner != nullptr || access.lanes == 0) return;
  Watched& line = lines_[op.instruction->ptx_line];
  if (line.executions > kWatchedExecutions) return;
  AccessSample sample = sample_of(gpu_, access);
  if (sample.cost > line.sample.access.cost) line.sample.access = std::move(sample);
}

std::vector<LineSample> LineSampler::samples() const {
  std::vector<LineSample> samples;
  for (const auto& [number, line] : lines_) samples.emplace_back(line.sample).ptx_line = number;
  return samples;
}

}  // namespace warpglass::timing
