#pragma once

#include <cuda.h>

#include <map>
#include <optional>

#include "exec/launch.h"

namespace warpglass::api {

/// The launch attributes of a stream, a kernel node or one launch. Most are hints that change no
/// result, so they are only checked and remembered.
class LaunchAttributes {
 public:
  enum class Owner { Stream, Node, Launch };

  /// These refuse an attribute that the owner does not have, and a value that it cannot take.
  CUlaunchAttributeValue get(Owner owner, int attribute) const;
  void set(Owner owner, int attribute, CUlaunchAttributeValue value);

  int priority() const;
  void set_priority(int priority);
  bool is_cooperative() const;
  void set_cooperative();
  std::optional<exec::Dim3> cluster() const;
  bool may_start_early() const;

  /// Those of a stream that pass to a launch in it.
  LaunchAttributes inherited() const;

 private:
  std::map<int, CUlaunchAttributeValue> values_;
};

/// Numbers run from 0, the least urgent, down to this.
inline constexpr int kGreatestPriority = -5;

}  // namespace warpglass::api
