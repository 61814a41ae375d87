#pragma once

#include <string>
#include <vector>

#include "probe/questions.h"

namespace warpglass::probe {

/// A figure that someone measured on a real GPU, and the question that measures it on ours.
struct Published {
  std::string what;
  std::string unit;
  double low = 0;   ///< Sources that disagree give a range;
  double high = 0;  ///< a source that says "over" has an infinite top.
  std::string source;
  Json question;

  /// The probe's answer, in this figure's unit.
  double convert(double answer, const gpu::Description& gpu) const;
  /// Within 10% of a single figure, or within a range.
  bool is_met_by(double simulated) const;
};

struct Card {
  std::string gpu;
  std::vector<std::string> settings;  ///< What makes the description the card that was tested.
  std::vector<Published> figures;
};

/// From the text of lessons/published.toml, which explains its keys. `origin` is for messages.
std::vector<Card> read_published(std::string_view text, const std::string& origin);

}  // namespace warpglass::probe
