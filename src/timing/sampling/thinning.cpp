#include "timing/sampling/thinning.h"

#include <algorithm>
#include <cmath>

namespace warpglass::timing {
namespace {

constexpr uint64_t kWidestStride = 8;
constexpr unsigned kFewestUnits = 4;
/// Of the effort of its instructions, the most that a launch may spend on global memory.
constexpr double kMostMemory = 0.15;
/// How far the chosen blocks may be from their share of any large figure.
constexpr double kMostMisfit = 0.03;
/// The longest of a slice's chosen blocks stands for its longest if it is this much of it.
constexpr double kNearlyAsLong = 0.8;
/// A block that none stands for may take this much of the time that is left when it starts.
constexpr double kHarmlessShare = 0.1;
constexpr double kLeastError = 0.025;

Effort sum_of(std::span<const Effort> efforts) {
  Effort sum;
  for (const Effort& effort : efforts) sum.add(effort);
  return sum;
}

bool misses_a_long_block(std::span<const Effort> all, std::span<const Effort> chosen,
                         uint64_t blocks_each) {
  double span_left = 0;
  for (size_t slice = all.size(); slice-- > 0;) {
    span_left += all[slice][Effort::Span] / static_cast<double>(blocks_each);
    const double longest = all[slice].longest_span;
    if (chosen[slice].longest_span < kNearlyAsLong * longest &&
        longest > kHarmlessShare * span_left)
      return true;
  }
  return false;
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
  double misfit = 0;
  for (const Effort::Figure figure :
       {Effort::Instructions, Effort::Span, Effort::Passes, Effort::Mix}) {
    misfit = std::max(misfit, std::abs(estimate[figure] - whole[figure]) /
                                  std::max(whole[figure], whole[Effort::Instructions]));
  }
  if (misfit > kMostMisfit || misses_a_long_block(all, chosen, slices.blocks_each))
    return std::nullopt;
  return Thinning{.stride = stride,
                  .units = static_cast<unsigned>(gpu.units / stride),
                  .work_factor = static_cast<double>(stride) * whole[Effort::Instructions] /
                                 estimate[Effort::Instructions],
                  .error = kLeastError + misfit};
}

}  // namespace warpglass::timing
