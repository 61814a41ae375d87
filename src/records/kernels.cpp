#include "records/kernels.h"

namespace warpglass::records {

const std::string& key_of(const Launch& launch, Grouping grouping) {
  using enum Grouping;
  if (!launch.label.empty() && (grouping == ByLabelOrSymbol || grouping == ByLabelOrName))
    return launch.label;
  return grouping == BySymbol || grouping == ByLabelOrSymbol ? launch.symbol : launch.kernel;
}

std::vector<Kernel> kernels_of(const List<Launch>& launches, Grouping grouping) {
  std::map<std::string, size_t> positions;
  std::vector<Kernel> kernels;
  launches.for_each([&](const Launch& launch) {
    const auto [position, is_new] = positions.try_emplace(key_of(launch, grouping), kernels.size());
    Kernel& kernel = is_new ? kernels.emplace_back() : kernels[position->second];
    if (is_new || launch.time > kernel.longest.time) kernel.longest = launch;
    ++kernel.launches;
    kernel.reused += launch.reused ? 1 : 0;
    kernel.time += launch.time;
    kernel.time_by_limiter[launch.limiter] += launch.time;
    for (const CostlyLine& place : launch.lines) {
      Kernel::Line& line = kernel.lines[place.text ? *place.text : std::to_string(place.line)];
      line.place = place;
      line.time += launch.time * place.share;
    }
  });
  std::ranges::stable_sort(kernels, std::greater(), &Kernel::time);
  return kernels;
}

}  // namespace warpglass::records
