#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "exec/launch.h"
#include "exec/memory.h"

namespace warpglass::check {

enum class Kind : uint8_t {
  OutOfBounds,
  Misaligned,
  UseAfterFree,
  Uninitialised,
  Race,
  Barrier,
  Deadlock,
  Leak
};

inline constexpr std::array kKindNames = {"oob",  "misaligned", "uaf",      "uninit",
                                          "race", "barrier",    "deadlock", "leak"};

/// An instruction of a kernel or, if `kernel` is empty, something that the host did.
struct Place {
  std::string kernel;  ///< The symbol.
  std::string file;    ///< Empty without line information, and then `line` is the PTX line.
  unsigned line = 0;
  exec::CallStack host_calls;

  auto operator<=>(const Place&) const = default;
};

/// Who did what, and where.
struct Event {
  Place place;
  std::string action;  ///< "4-byte write"
  std::optional<exec::Dim3> block;
  std::optional<exec::Dim3> thread;
  std::optional<unsigned> device;
};

struct Finding {
  Kind kind{};
  /// Worth knowing, but no fault: it does not change the exit status.
  bool is_note = false;
  Event event;
  /// The other side of a race, or the use of an uninitialised value.
  std::optional<Event> other;
  std::string message;
  std::string advice;
  exec::AllocationRef allocation;
  uint64_t count = 1;
};

/// A copy that can be kept without keeping the bytes alive.
exec::AllocationRef without_bytes(const exec::Allocation& allocation);
/// "an 8-byte write"
std::string with_article(const std::string& action);

/// Gathers findings and folds their repeats.
class Findings {
 public:
  using Sink = std::function<void(const Finding&)>;
  /// Tells repeats apart cheaply, and need hold only until the next `flush`.
  using Key = std::tuple<Kind, const void*, uintptr_t>;

  explicit Findings(Sink sink) : sink_(std::move(sink)) {}

  /// `describe` is called only for the first with this key.
  template <class Describe>
  void add(const Key& key, Describe describe) {
    if (const auto found = recent_.find(key); found != recent_.end()) {
      ++pending_[found->second].count;
      return;
    }
    recent_.emplace(key, pending_.size());
    pending_.push_back(describe());
    pending_.back().kind = std::get<Kind>(key);
  }
  void add(Finding finding) { pending_.push_back(std::move(finding)); }
  bool has_pending() const { return !pending_.empty(); }

  /// Passes on what is new, at once, as the program may not live to its end.
  void flush();
  /// Passes on each finding that has recurred since, with the count of its repeats.
  void flush_repeats();
  /// Does so, and takes whatever recurs later for new.
  void forget() {
    flush_repeats();
    passed_on_.clear();
  }

 private:
  using Identity = std::tuple<Kind, bool, Place, Place>;

  Sink sink_;
  std::vector<Finding> pending_;
  std::map<Key, size_t> recent_;
  std::map<Identity, Finding> passed_on_;
};

}  // namespace warpglass::check
