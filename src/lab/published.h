#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpu/description.h"

namespace warpglass::lab {

/// A figure that someone measured on a real GPU, and the kernel that measures it on ours.
struct Published {
  std::string gpu;
  std::vector<std::string> settings;  ///< What makes the description the card that was tested.
  std::string what;
  std::string unit;
  double low = 0;   ///< Sources that disagree give a range;
  double high = 0;  ///< a source that says "over" has an infinite top.
  std::string source;
  std::function<double(const gpu::Description&)> kernel;

  double simulate() const;
  /// Within 10% of a single figure, or within a range.
  bool is_met_by(double simulated) const;
};

/// From the text of lessons/published.toml, which explains its keys. `origin` is for messages.
std::vector<Published> read_published(std::string_view text, const std::string& origin);

}  // namespace warpglass::lab
