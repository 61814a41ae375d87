#pragma once

#include <unordered_map>

#include "check/bounds/provenance.h"
#include "check/launch_context.h"

namespace warpglass::check {

/// Finds one block's accesses that are out of bounds, misaligned, or to freed memory.
class BoundsChecker {
 public:
  /// What an instruction's address was computed from, if that is known.
  struct Origin {
    const Object* object = nullptr;
    std::optional<ptx::RegisterId> loaded_pointer;
  };

  /// The origins of one launch's addresses.
  class Origins {
   public:
    explicit Origins(LaunchContext& context);
    Origin of(const exec::Op& op, ptx::Space space);
    /// The array, of this frame or a caller's, that holds a local address. Its start is from this
    /// frame's.
    std::optional<Object> local_array_at(const exec::Frame& frame, uint64_t address) const;
    /// Whether some address is computed from what this load gives the register.
    bool is_pointer(const exec::Op& load, ptx::RegisterId id) const {
      return id < pointers_[load.routine].size() && pointers_[load.routine][id];
    }

   private:
    LaunchContext& context_;
    std::vector<std::unique_ptr<Provenance>> provenance_;  ///< For each routine that has needed it.
    std::vector<std::vector<bool>> pointers_;
  };

  struct Verdict {
    exec::LaneMask valid = 0;
    /// Reported, but to be made all the same, since they land in live memory.
    exec::LaneMask strays = 0;
    /// Set if it is known to hold all of the access.
    const exec::Allocation* allocation = nullptr;
  };

  explicit BoundsChecker(LaunchContext& context)
      : context_(context), origins_(context.shared<Origins>()), warps_(context.warps_per_block()) {}

  Verdict check(exec::Warp& warp, const exec::Op& op, const exec::Access& access, const Runs& runs,
                SiteId site, const Origin& origin);
  /// Whether all of them may be made.
  bool check(exec::Warp& warp, const exec::Op& op, const exec::RangeAccess& access, SiteId site,
             const Origin& origin);
  /// Remembers the pointers among a load's results.
  void after_load(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);

 private:
  struct Range {
    uint64_t start = 0;
    uint64_t bytes = 0;
    const exec::Allocation* allocation = nullptr;

    bool holds(uint64_t address, uint64_t count) const {
      return address - start < bytes && count <= bytes - (address - start);
    }
  };

  /// One lane's access.
  struct Attempt {
    exec::Warp& warp;
    const exec::Op& op;
    ptx::Space space;
    exec::AccessKind kind;
    SiteId site;
    unsigned lane;
    uint64_t address;
    uint64_t bytes;
  };

  using Pointers =
      std::map<std::pair<const exec::Frame*, ptx::RegisterId>, exec::PerLane<uint64_t>>;

  Range range_around(const Attempt& attempt, const Object* object) const;
  std::optional<Object> object_at(const Attempt& attempt, uint64_t pointer, const Range& hit) const;
  /// Reports it, and says whether it lands in live memory all the same.
  bool report_outside(const Attempt& attempt, const Object* object);
  Finding describe_stray(const Attempt& attempt, const Object* object) const;
  template <class Describe>
  void report(const Attempt& attempt, Kind kind, Describe describe);

  LaunchContext& context_;
  Origins& origins_;
  std::vector<Pointers> warps_;
};

}  // namespace warpglass::check
