#include <fmt/ranges.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/probing.h"
#include "gpu/keys.h"
#include "gpu/load.h"
#include "probe/fit.h"
#include "records/json/read.h"
#include "report/format.h"
#include "support/error.h"
#include "support/files.h"

namespace warpglass::cli {
namespace {

/// Keys affect each other's figures a little, so a second correction still helps; a third does not.
constexpr int kMostCorrections = 2;

/// JSON's strings are TOML's too.
std::string toml_string(const std::string& text) { return json_text(text); }

std::string describe_changes(const probe::Fit& fit, gpu::Description base) {
  std::vector<report::Row> rows = {{"Fitted", "base", "now"}};
  for (const gpu::Key& key : gpu::keys_of(base)) {
    if (fit.changes().contains(key.name))
      rows.push_back({"  " + key.name, key.value(), fit.changes().at(key.name)});
  }
  std::string text = rows.size() > 1 ? report::table(rows, "lrr") : "";
  text += fmt::format("Every {}key is kept from {}.\n", rows.size() > 1 ? "other " : "", base.name);
  const std::vector<std::string> missing = fit.missing_figures();
  if (!missing.empty())
    text += report::wrap(fmt::format("This is a partial fit. The probe has no {}.",
                                     fmt::join(missing, ", ")),
                         0) +
            "\n";
  return text;
}

class Calibrate : public Command {
 public:
  void declare(Options& options) override {
    options.text("PROBE", "PROBE.json", "What `warpglass probe --json` wrote", path_).required =
        true;
    options
        .text("--base", "NAME|FILE", "The most similar GPU, which supplies what a probe cannot see",
              base_)
        .required = true;
    options.text("-o,--output", "FILE", "The description to write", output_).required = true;
    options.number("--threads", "Host threads (default: all)", threads_, 1, 1024);
  }

  int run() override {
    const gpu::Description base = gpu::load(base_);
    const records::Saved saved = records::read_saved(path_);
    const auto* tree = std::get_if<std::shared_ptr<const Json>>(&saved);
    if (tree == nullptr) fail("{} is not a probe; make one with `warpglass probe --json`", path_);
    const Json& measured = **tree;
    if (!std::filesystem::is_directory(std::filesystem::absolute(output_).parent_path()))
      fail("cannot write {}: its folder does not exist", output_);
    probe::Fit fit = start_fit(measured, base);
    std::optional<Json> simulated;
    int corrections = 0;
    do {
      fmt::print(stderr, "Probing the description ({} of at most {})\n", corrections + 1,
                 kMostCorrections + 1);
      simulated = probe_description(fit.description(), fit.parts(), threads_);
      if (!simulated) return exit_statuses().own_failure;
    } while (corrections++ < kMostCorrections && fit.improve(*simulated));

    std::vector<report::Row> rows = {{"Agreement", "probe", "fitted", "error"}};
    double total_error = 0;
    for (const probe::Comparison& figure : fit.compare(*simulated)) {
      rows.push_back({"  " + figure.figure, fmt::format("{:.1f}", figure.measured),
                      fmt::format("{:.1f}", figure.simulated),
                      fmt::format("{:+.1f}%", 100 * figure.error())});
      total_error += std::abs(figure.error());
    }
    const std::string verdict =
        fmt::format("within {:.1f}% of its probe on average",
                    100 * total_error / static_cast<double>(std::max<size_t>(rows.size() - 1, 1)));
    write_file(output_, description_text(fit, measured, verdict));
    fmt::print("{}\n{}\nWrote {}, which is {}.\n", describe_changes(fit, base),
               report::table(rows, "lrrr"), output_, verdict);
    return 0;
  }

 private:
  probe::Fit start_fit(const Json& measured, const gpu::Description& base) const try {
    return {measured, base};
  } catch (const std::exception& error) {
    fail("cannot calibrate from {}: {}; make it with `warpglass probe --json`", path_,
         error.what());
  }

  std::string description_text(const probe::Fit& fit, const Json& measured,
                               const std::string& verdict) const {
    const std::string base =
        std::filesystem::is_regular_file(base_) ? std::filesystem::absolute(base_).string() : base_;
    const Json title = measured.value("title", measured.value("gpu", Json()));
    std::string text = fmt::format(
        "schema = 1\nbase = {}\ntitle = {}\nconfidence = \"estimated\"\nnote = {}\n\n",
        toml_string(base),
        toml_string(title.is_string() ? title.get<std::string>() : "Calibrated GPU"),
        toml_string(fmt::format("Calibrated: {}, but not checked on real programs.", verdict)));
    for (const auto& [key, value] : fit.changes()) {
      const bool is_number = value.find_first_not_of("0123456789.") == std::string::npos;
      text += fmt::format("{} = {}  # probe\n", key, is_number ? value : toml_string(value));
    }
    return text;
  }

  std::string path_;
  std::string base_;
  std::string output_;
  unsigned threads_ = 0;
};

const Registration<Calibrate> kRegistration({
    .name = "calibrate",
    .position = 64,
    .summary = "Fit a GPU description to a probe's results",
    .examples = R"(  warpglass probe --device 0 --json mine.json
  warpglass calibrate mine.json --base rtx4090 -o mine.toml
  warpglass profile --gpu mine.toml saxpy.cu)",
});

}  // namespace
}  // namespace warpglass::cli
