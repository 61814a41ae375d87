#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "check/finding.h"
#include "exec/kernel.h"
#include "exec/observer.h"

// What an instruction's accesses mean under PTX's memory model.

namespace warpglass::check {

/// Two accesses that nothing orders race unless both are strong, or one is strong and the other
/// volatile, and each is within the other's scope.
enum class Strength : uint8_t {
  Weak,
  /// A volatile store, or a volatile load of data. One that only watches a flag is strong.
  Volatile,
  Strong,
};
inline constexpr size_t kStrengths = 3;

/// How far apart two threads are, or how far a scope reaches: 0 for a block, 3 for the system.
using Reach = uint8_t;
inline constexpr Reach kBlockReach = 0;
inline constexpr Reach kClusterReach = 1;
inline constexpr Reach kDeviceReach = 2;
inline constexpr Reach kSystemReach = 3;
Reach reach_of(ptx::Scope scope);

struct Semantics {
  exec::AccessKind kind{};
  Strength strength = Strength::Weak;
  /// kSystemReach if its scope holds every thread that can get at the memory.
  Reach reach = kSystemReach;
  bool is_volatile = false;
  /// A strong read whose result is used: it has seen the strong writes before it.
  bool observes = false;
  /// Only an access that says `.relaxed` needs a fence to acquire. The usual idioms with the older
  /// atomics and with `volatile` have none on the reading side, and work on every GPU.
  bool acquires = false;
  bool releases = false;
  /// It polls or posts a flag, and so may mean to meet a copy or the host.
  bool is_flag = false;
  /// A compare-and-swap, an exchange, a minimum or a maximum,
  bool is_conditional = false;
  /// which programs often precede with a plain look at the value.
  bool precedes_conditional = false;
  /// It goes through a cache that the launch's own writes do not update.
  bool is_non_coherent = false;
  bool is_asynchronous = false;
  bool is_by_whole_warp = false;  ///< It loads or stores a matrix.
  /// Stands for those of an instruction's stores that raced, but left the value as it was.
  bool is_agreed = false;
  /// Stands for those of its stores that have taken the place of a read in the history, and so race
  /// even with a store of the same value.
  bool follows_read = false;

  bool writes() const { return kind != exec::AccessKind::Load; }
  bool is_weak() const { return strength == Strength::Weak; }
  /// Its race with the atomic is only a note, so it cannot stand for a read whose race is not.
  bool is_look() const { return precedes_conditional && is_weak(); }
  /// Whether its scope leaves out some blocks.
  bool is_narrow() const { return reach < kDeviceReach; }
  auto operator<=>(const Semantics&) const = default;
};

/// The like accesses of one source line. It outlives its kernel, as races span launches.
struct Site {
  Semantics semantics;
  uint32_t bytes = 0;  ///< Zero for a range.
  Place place;

  auto operator<=>(const Site&) const = default;
  /// "4-byte atomic update"
  std::string action() const;
};

using SiteId = uint32_t;

/// Any thread may use it.
class Sites {
 public:
  static constexpr unsigned kIdBits = 20;

  Sites();

  SiteId intern(const Site& site);
  /// The same site with `is_agreed` set.
  SiteId agreed_form_of(SiteId id);
  /// The same plain store with `follows_read` set.
  SiteId form_after_read(SiteId id) const {
    return (*this)[id].semantics.follows_read ? id : id + 1;
  }
  const Site& operator[](SiteId id) const { return *by_id_[id]; }

 private:
  std::recursive_mutex mutex_;
  std::map<Site, SiteId> ids_;
  std::vector<const Site*> by_id_;  ///< It never moves, so it is read with no lock.
  std::map<SiteId, SiteId> agreed_forms_;
};

Place place_of(const exec::Kernel& kernel, const ptx::Instruction& instruction);

}  // namespace warpglass::check
