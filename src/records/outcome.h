#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warpglass::records {

/// How a run ended.
enum class Outcome : uint8_t {
  Ok,
  Failed,      ///< The program's own status was not 0.
  Incomplete,  ///< Work was refused unnoticed, was cut short, or its records were lost.
  Findings,
  Fault,
  Unsupported,
  Limit,
};

std::string_view name_of(Outcome outcome);
std::optional<Outcome> outcome_named(std::string_view name);

/// The one to report where both apply.
Outcome graver(Outcome one, Outcome other);

/// Whether some of the program's work was not done, or is not known.
bool leaves_work_out(Outcome outcome);

}  // namespace warpglass::records
