#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/outputs.h"
#include "records/json/read.h"
#include "report/comparison.h"
#include "report/csv.h"
#include "report/findings/findings.h"
#include "report/findings/sarif.h"
#include "report/probe.h"
#include "report/profile.h"
#include "report/timeline.h"
#include "report/tracing.h"
#include "support/error.h"

namespace warpglass::cli {
namespace {

using records::Sink;
using Tree = std::shared_ptr<const Json>;

std::string text_of(const records::Profile& profile) { return report::profile_text(profile); }
std::string text_of(const records::Check& check) { return report::findings_text(check); }
std::string text_of(const records::Comparison& runs) { return report::comparison_text(runs); }
std::string text_of(const Tree& tree) {
  if (tree->contains("modes")) return report::trace_text(*tree);
  return tree->contains("curves") ? report::probe_text(*tree) : "";
}

report::PageData data_of(const auto& document) { return report::page_data(document); }
report::PageData data_of(const Tree& tree) { return report::page_data(*tree); }

class Report : public Command {
 public:
  void declare(Options& options) override {
    Option& files =
        options.add("FILE", "JSON", "What --json saved; several probes are drawn over each other",
                    [this](const std::string& path) { paths_.push_back(path); });
    files.required = files.repeats = true;
    outputs_.declare(options, "--html", "HTML", [this](const Sink& sink) { write_page(sink); });
    outputs_.declare(options, "--json", "JSON in this release's form",
                     [this](const Sink& sink) { write_json(sink); });
    outputs_.declare(options, "--csv", "CSV", [this](const Sink& sink) { write_csv(sink); });
    outputs_.declare(options, "--timeline", "a trace for Perfetto", [this](const Sink& sink) {
      report::write_timeline(std::get<records::Profile>(documents_[0]), sink);
    });
    outputs_.declare(options, "--sarif", "SARIF", [this](const Sink& sink) {
      report::write_sarif(std::get<records::Check>(documents_[0]), sink);
    });
  }

  int run() override {
    std::string text;
    for (const std::string& path : paths_) text += read(path);
    const records::Saved& first = documents_[0];
    require_for("--sarif", std::holds_alternative<records::Check>(first), "check");
    require_for("--timeline", std::holds_alternative<records::Profile>(first), "profile");
    require_for("--csv", !std::holds_alternative<Tree>(first), "profile, check or compare");
    require_for("--json", true, "");
    if (text.empty() && outputs_.paths().empty())
      fail("{} can only be drawn; add --html FILE", paths_[0]);
    outputs_.write(text);
    return 0;
  }

 private:
  /// Returns its text.
  std::string read(const std::string& path) {
    records::Saved& document = documents_.emplace_back(records::read_saved(path));
    // Earlier releases saved no `gpu_time_ns`.
    if (auto* profile = std::get_if<records::Profile>(&document))
      profile->gpu_time = profile->total_time();
    if (auto* comparison = std::get_if<records::Comparison>(&document)) {
      for (records::ComparedRun& run : comparison->runs) run.gpu_time = run.total_time();
      report::judge(*comparison);
    }
    try {
      return std::visit([](const auto& one) { return text_of(one); }, document);
    } catch (const std::exception& error) {
      const std::string_view cause = error.what();  // It starts with the library's own code.
      fail("{} is damaged, or of another kind: {}", path, cause.substr(cause.find(' ') + 1));
    }
  }

  void write_page(const Sink& sink) const {
    std::vector<report::PageData> data;
    data.reserve(documents_.size());
    for (const records::Saved& document : documents_)
      data.push_back(std::visit([](const auto& one) { return data_of(one); }, document));
    write_html(data, sink);
  }

  void write_json(const Sink& sink) const {
    const auto write = [&]<class Document>(const Document& document) {
      if constexpr (std::is_same_v<Document, Tree>) {
        sink(document->dump() + "\n");
      } else {
        records::write_json(document, sink);
      }
    };
    std::visit(write, documents_[0]);
  }

  void write_csv(const Sink& sink) const {
    const auto write = [&]<class Document>(const Document& document) {
      if constexpr (!std::is_same_v<Document, Tree>) report::write_csv(document, sink);
    };
    std::visit(write, documents_[0]);
  }

  /// Only the page can hold any document, or several.
  void require_for(const char* option, bool fits, const char* command) const {
    if (!outputs_.is_wanted(option)) return;
    if (documents_.size() > 1) fail("{} takes one saved file, not {}", option, documents_.size());
    if (!fits) fail("{} is for what {} saved, and {} is not that", option, command, paths_[0]);
  }

  std::vector<std::string> paths_;
  std::vector<records::Saved> documents_;
  Outputs outputs_;
};

const Registration<Report> kRegistration({
    .name = "report",
    .position = 45,
    .summary = "Show saved results again, as text, HTML, CSV, SARIF or a trace",
    .examples = R"(  warpglass report profile.json --html profile.html
  warpglass report real.json simulated.json --html probes.html)",
});

}  // namespace
}  // namespace warpglass::cli
