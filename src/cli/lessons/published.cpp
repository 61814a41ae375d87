// Published measurements beside the simulator's, as the Markdown of docs/published.md.

#include "probe/published.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/installation.h"
#include "cli/lessons/lesson.h"
#include "cli/probing.h"
#include "gpu/load.h"
#include "support/files.h"

namespace warpglass::cli {
namespace {

std::string range_of(const probe::Published& figure) {
  if (std::isinf(figure.high)) return fmt::format("over {:.4g}", figure.low);
  if (figure.low == figure.high) return fmt::format("{:.4g}", figure.low);
  return fmt::format("{:.4g} to {:.4g}", figure.low, figure.high);
}

/// Adds a card's figures to the document, and returns their rows.
std::string measure(const probe::Card& card, Json& figures) {
  const gpu::Description gpu = gpu::load(card.gpu, card.settings);
  Json questions = Json::array();
  for (const probe::Published& figure : card.figures) questions.push_back(figure.question);
  const Json answers = ask_probe(gpu, questions);
  std::string name = card.gpu;
  if (!card.settings.empty()) name += fmt::format(" ({})", fmt::join(card.settings, ", "));
  std::string rows;
  for (size_t index = 0; index < card.figures.size(); ++index) {
    const probe::Published& figure = card.figures[index];
    const double simulated = figure.convert(answers[index], gpu);
    const bool is_met = figure.is_met_by(simulated);
    rows +=
        fmt::format("| {} | {} | {} | {} | {:.4g} | {} | {} |\n", name, figure.what, figure.unit,
                    range_of(figure), simulated, is_met ? "met" : "**missed**", figure.source);
    figures.push_back({{"gpu", name},
                       {"what", figure.what},
                       {"unit", figure.unit},
                       {"published", range_of(figure)},
                       {"simulated", simulated},
                       {"met", is_met},
                       {"error", simulated / std::clamp(simulated, figure.low, figure.high) - 1},
                       {"title", gpu.title}});
  }
  return rows;
}

std::string teach(Json& document) {
  const std::string path = shared_directory() + "/lessons/published.toml";
  Json& figures = document["figures"];
  std::string rows;
  for (const probe::Card& card : probe::read_published(read_text_file(path, kMiB), path))
    rows += measure(card, figures);
  const auto met = std::count_if(figures.begin(), figures.end(),
                                 [](const Json& figure) { return figure["met"] == true; });
  return "# Published against simulated\n\n" +
         paragraph(fmt::format(
             "`warpglass demo published` writes this page by running one of [the probe's "
             "kernels](probing.md) for each figure. "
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
