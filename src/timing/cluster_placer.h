#pragma once

#include <optional>
#include <vector>

#include "gpu/description.h"
#include "timing/cycle.h"

namespace warpglass::timing {

/// Finds room for clusters: each takes a residence on several units of one group at once.
class ClusterPlacer {
 public:
  struct Place {
    uint32_t unit = 0;
    uint32_t residence = 0;
    Cycle since = 0;  ///< When it became free.
  };

  ClusterPlacer(const gpu::Description& gpu, unsigned residences, unsigned cluster_size);

  /// When the next cluster could start; kNever until more is freed.
  Cycle next_room() const { return best_ ? best_->since : kNever; }
  /// The places of that cluster, in the order of its ranks.
  std::vector<Place> take();
  void give_back(const std::vector<Place>& places);

 private:
  struct Choice {
    Cycle since = 0;
    size_t least_room = 0;  ///< On the fullest of its units.
    size_t group = 0;
    std::vector<uint32_t> units;
  };

  std::optional<Choice> choose_in(size_t group) const;
  void choose();

  unsigned cluster_size_;
  std::vector<uint32_t> group_starts_;    ///< With the end of the last.
  std::vector<std::vector<Place>> free_;  ///< For each unit, the earliest first.
  size_t next_group_ = 0;
  std::optional<Choice> best_;
};

}  // namespace warpglass::timing
