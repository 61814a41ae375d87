#pragma once

#include <deque>
#include <map>

#include "check/box.h"
#include "check/races/timeline.h"

namespace warpglass::check {

struct Shadow;

/// The action of the host that has an OpenCL buffer mapped.
inline constexpr const char* kMapping = "mapping by the host";

/// What a copy, a fill or a library call does to one allocation.
struct Transfer {
  WorkId work;
  Box box;  ///< Without its allocation.
  bool writes = false;
  std::shared_ptr<const Event> event;
};

/// The history of an allocation, which outlasts a launch.
class AllocationHistory : public History {
 public:
  explicit AllocationHistory(const exec::Allocation& allocation)
      : History(allocation.size), first_line_(allocation.address / kLineBytes) {}

  uint64_t index_of(uint64_t address) const { return address / kLineBytes - first_line_; }

  /// Call before a launch accesses it.
  void prepare(const LaunchOrder& launch);
  void note_use(uint64_t start, uint64_t end) {
    used_ = {std::min(used_.first, start & -uint64_t{kLineBytes}), std::max(used_.second, end)};
  }
  /// The addresses between which launches have accessed it since this was last asked.
  std::pair<uint64_t, uint64_t> take_used_range() { return std::exchange(used_, kNothing); }
  /// The transfers that do not precede that launch.
  const std::vector<Transfer>& concurrent() const { return concurrent_; }

  /// Reports the races of a transfer, and records it.
  void add(const Transfer& transfer, const WorkOrder& order, const Shadow& shadow,
           Timeline& timeline, const Sites& sites, Findings& findings);
  /// What is known to one who has seen the value of a word.
  Precedence behind_value_at(uint64_t address, const Timeline& timeline, const Sites& sites);
  void remove(WorkId work, const Box& box, bool writes);

 private:
  template <class Visit>
  void for_each_concurrent(const Precedence& after, const Precedence& settled, Visit visit);
  std::optional<Event> find_rival_kernel(const Transfer& transfer, const Precedence& after,
                                         const Timeline& timeline, const Sites& sites);

  static constexpr std::pair<uint64_t, uint64_t> kNothing{UINT64_MAX, 0};

  uint64_t first_line_;
  std::pair<uint64_t, uint64_t> used_ = kNothing;
  /// By stream, those that the host has not yet waited for.
  std::map<uint64_t, std::deque<Transfer>> transfers_;
  /// The launches that have used it, less those that a later one follows.
  std::vector<WorkId> last_launches_;
  std::vector<Transfer> concurrent_;
};

Finding race_between_streams(Event later, Event earlier, const Shadow& shadow, uint64_t address);

}  // namespace warpglass::check
