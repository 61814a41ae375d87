// Published measurements beside the simulator's, as the Markdown of docs/published.md.

#include "lab/published.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/installation.h"
#include "cli/lessons/lesson.h"
#include "support/files.h"

namespace warpglass::cli {
namespace {

std::string range_of(const lab::Published& figure) {
  if (std::isinf(figure.high)) return fmt::format("over {:.4g}", figure.low);
  if (figure.low == figure.high) return fmt::format("{:.4g}", figure.low);
  return fmt::format("{:.4g} to {:.4g}", figure.low, figure.high);
}

std::string teach(Json& document) {
  const std::string path = shared_directory() + "/lessons/published.toml";
  const std::vector<lab::Published> figures = lab::read_published(read_text_file(path, kMiB), path);
  std::string rows;
  size_t met = 0;
  for (const lab::Published& figure : figures) {
    const double simulated = figure.simulate();
    const bool is_met = figure.is_met_by(simulated);
    met += is_met ? 1 : 0;
    std::string card = figure.gpu;
    if (!figure.settings.empty()) card += fmt::format(" ({})", fmt::join(figure.settings, ", "));
    rows +=
        fmt::format("| {} | {} | {} | {} | {:.4g} | {} | {} |\n", card, figure.what, figure.unit,
                    range_of(figure), simulated, is_met ? "met" : "**missed**", figure.source);
    document["figures"].push_back({{"gpu", card},
                                   {"what", figure.what},
                                   {"unit", figure.unit},
                                   {"published", range_of(figure)},
                                   {"simulated", simulated},
                                   {"met", is_met}});
  }
  return "# Published against simulated\n\n" +
         paragraph(fmt::format(
             "`warpglass demo published` writes this page by running a kernel for each figure. "
             "{} of {} are met: within 10% of a single figure, or within the range of sources "
             "that disagree. Descriptions are fitted to these figures, so this shows that the "
             "mechanisms can reproduce them, not how well other kernels are predicted. T/s is "
             "10^12 operations a second, a multiply-add counting twice. [gpus.md](gpus.md) lists "
             "the sources.",
             met, figures.size())) +
         "| GPU | Figure | Unit | Published | Simulated | | Source "
         "|\n|---|---|---|--:|--:|---|---|\n" +
         rows;
}

const LessonRegistration kRegistration(
    {"published", 90, "Every published figure beside the simulator's (takes a minute)", teach});

}  // namespace
}  // namespace warpglass::cli
