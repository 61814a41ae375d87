#include "timing/sampling/thinning.h"

#include <algorithm>
#include <cmath>

namespace warpglass::timing {
namespace {

constexpr uint64_t kWidestStride = 8;
constexpr unsigned kFewestUnits = 4;
/// Of the effort of its instructions, the most that a launch may spend on global memory.
constexpr double kMostMemory = 0.15;
/// How far the chosen blocks may be from their share of any large figure, or from the end.
constexpr double kMostMisfit = 0.03;
/// A long block shares its unit for a part of its life, so it may take this much of its span.
constexpr double kSpanMargin = 2;
constexpr double kLeastError = 0.025;

Effort sum_of(std::span<const Effort> efforts) {
  Effort sum;
  for (const Effort& effort : efforts) sum.add(effort);
  return sum;
}

/// Roughly when the last block would end, if the slices' longest were those of `blocks`.
double end_of(std::span<const Effort> all, std::span<const Effort> blocks, uint64_t blocks_each,
              unsigned units) {
  double now = 0;
  double end = 0;
  for (size_t slice = 0; slice < all.size(); ++slice) {
    now += std::max(all[slice][Effort::Span] / static_cast<double>(blocks_each),
                    all[slice][Effort::Instructions] / units);
    end = std::max(end, now + kSpanMargin * blocks[slice].longest_span);
  }
  return end;
}

}  // namespace

std::optional<Thinning> plan_thinning(const exec::Launch& launch, const gpu::Description& gpu,
                                      const Slices& slices, std::span<const Effort> efforts,
                                      size_t first, unsigned threads) {
  uint64_t stride = std::min<uint64_t>(kWidestStride, gpu.units / kFewestUnits);
  while (stride > 1 && slices.blocks_each % stride != 0) --stride;
  const std::span<const Effort> all = efforts.subspan(first);
  const Effort whole = sum_of(all);
  if (stride < 2 ||
      whole[Effort::Sectors] + whole[Effort::Hottest] > kMostMemory * whole[Effort::Instructions])
    return std::nullopt;
  const auto drawn = survey(launch, gpu, slices, threads, stride);
  if (!drawn) return std::nullopt;
  const std::span<const Effort> chosen = std::span(*drawn).subspan(first);
  const Effort estimate = sum_of(chosen);
  double misfit = 1 - end_of(all, chosen, slices.blocks_each, gpu.units) /
                          end_of(all, all, slices.blocks_each, gpu.units);
  for (const Effort::Figure figure :
       {Effort::Instructions, Effort::Span, Effort::Passes, Effort::Mix}) {
    misfit = std::max(misfit, std::abs(estimate[figure] - whole[figure]) /
                                  std::max(whole[figure], whole[Effort::Instructions]));
  }
  if (misfit > kMostMisfit) return std::nullopt;
  return Thinning{.stride = stride,
                  .units = static_cast<unsigned>(gpu.units / stride),
                  .work_factor = static_cast<double>(stride) * whole[Effort::Instructions] /
                                 estimate[Effort::Instructions],
                  .error = kLeastError + misfit};
}

}  // namespace warpglass::timing
