#include "records/outcome.h"

#include <algorithm>
#include <array>

namespace warpglass::records {
namespace {

struct Meaning {
  Outcome outcome;
  std::string_view name;
  bool leaves_work_out;
};

/// From the mildest to the gravest.
constexpr auto kMeanings = std::to_array<Meaning>({
    {Outcome::Ok, "ok", false},
    {Outcome::Failed, "failed", false},
    {Outcome::Incomplete, "incomplete", true},
    {Outcome::Findings, "findings", false},
    {Outcome::Fault, "fault", true},
    {Outcome::Unsupported, "unsupported", true},
    {Outcome::Limit, "limit", true},
});

const Meaning* meaning_of(Outcome outcome) {
  return std::ranges::find(kMeanings, outcome, &Meaning::outcome);
}

}  // namespace

std::string_view name_of(Outcome outcome) { return meaning_of(outcome)->name; }

std::optional<Outcome> outcome_named(std::string_view name) {
  const Meaning* found = std::ranges::find(kMeanings, name, &Meaning::name);
  return found != kMeanings.end() ? std::optional(found->outcome) : std::nullopt;
}

Outcome graver(Outcome one, Outcome other) {
  return std::max(meaning_of(one), meaning_of(other))->outcome;
}

bool leaves_work_out(Outcome outcome) { return meaning_of(outcome)->leaves_work_out; }

}  // namespace warpglass::records
