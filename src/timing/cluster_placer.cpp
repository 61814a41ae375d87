#include "timing/cluster_placer.h"

#include <tuple>

#include "gpu/occupancy.h"

namespace warpglass::timing {

ClusterPlacer::ClusterPlacer(const gpu::Description& gpu, unsigned residences,
                             unsigned cluster_size)
    : cluster_size_(cluster_size), group_starts_{0}, free_(gpu.units) {
  for (const unsigned units : gpu::unit_groups(gpu))
    group_starts_.push_back(group_starts_.back() + units);
  for (uint32_t unit = 0; unit < gpu.units; ++unit) {
    for (uint32_t residence = 0; residence < residences; ++residence)
      free_[unit].push_back({unit, residence});
  }
  choose();
}

std::optional<ClusterPlacer::Choice> ClusterPlacer::choose_in(size_t group) const {
  Choice choice{.least_room = SIZE_MAX, .group = group};
  for (uint32_t unit = group_starts_[group]; unit < group_starts_[group + 1]; ++unit) {
    if (!free_[unit].empty()) choice.units.push_back(unit);
  }
  if (choice.units.size() < cluster_size_) return std::nullopt;
  // The emptiest units come first, or else some would be left with room that no cluster can use.
  std::ranges::stable_sort(choice.units, {}, [&](uint32_t unit) {
    return std::pair(SIZE_MAX - free_[unit].size(), free_[unit].front().since);
  });
  choice.units.resize(cluster_size_);
  for (const uint32_t unit : choice.units) {
    choice.since = std::max(choice.since, free_[unit].front().since);
    choice.least_room = std::min(choice.least_room, free_[unit].size());
  }
  return choice;
}

/// Among equals, the groups take turns.
void ClusterPlacer::choose() {
  best_.reset();
  const size_t groups = group_starts_.size() - 1;
  for (size_t turn = 0; turn < groups; ++turn) {
    std::optional<Choice> choice = choose_in((next_group_ + turn) % groups);
    if (choice && (!best_ || std::tie(choice->since, best_->least_room) <
                                 std::tie(best_->since, choice->least_room)))
      best_ = std::move(choice);
  }
}

std::vector<ClusterPlacer::Place> ClusterPlacer::take() {
  std::vector<Place> places;
  for (const uint32_t unit : best_->units) {
    places.push_back(free_[unit].front());
    free_[unit].erase(free_[unit].begin());
  }
  next_group_ = best_->group + 1;
  choose();
  return places;
}

void ClusterPlacer::give_back(const std::vector<Place>& places) {
  for (const Place& place : places) {
    std::vector<Place>& list = free_[place.unit];
    list.insert(std::ranges::upper_bound(list, place.since, {}, &Place::since), place);
  }
  choose();
}

}  // namespace warpglass::timing
