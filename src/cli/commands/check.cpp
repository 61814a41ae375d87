#include "cli/host_places.h"
#include "cli/simulation.h"
#include "cli/terminal.h"
#include "report/csv.h"
#include "report/findings/findings.h"
#include "report/findings/sarif.h"

namespace warpglass::cli {
namespace {

class Check : public Command {
 public:
  void declare(Options& options) override {
    Outputs& outputs = simulation_.outputs;
    simulation_.declare(options);
    outputs.declare_json(options, check_);
    outputs.declare_html(options, check_);
    outputs.declare(options, "--csv", "CSV",
                    [this](const records::Sink& sink) { report::write_csv(check_, sink); });
    outputs.declare(options, "--sarif", "SARIF",
                    [this](const records::Sink& sink) { report::write_sarif(check_, sink); });
    options.flag("--leaks", "Also report memory that is never freed",
                 simulation_.settings.finds_leaks);
    options.add("--suppressions", "FILE",
                "Hide the findings that it lists, as lines of KIND [KERNEL [FILE[:LINE]]]",
                [this](const std::string& path) {
                  std::ranges::move(report::read_suppressions(path),
                                    std::back_inserter(suppressions_));
                });
  }

  int run() override {
    std::vector<records::Finding> recorded;
    simulation_.run(check_, [&](records::Entry& entry) {
      if (const auto* finding = std::get_if<records::Finding>(&entry)) recorded.push_back(*finding);
    });
    check_.launches_checked = simulation_.launches_checked();
    look_up_host_places(recorded);
    report::add_findings(check_, std::move(recorded), suppressions_);
    say(report::findings_text(check_));
    const bool hides_unchecked_work = check_.exit_status == 0 && report::is_partial(check_);
    return simulation_.finish(check_, !check_.findings.empty() || hides_unchecked_work);
  }

 private:
  Simulation simulation_{device::Mode::Check};
  records::Check check_;
  std::vector<report::Suppression> suppressions_;
};

const Registration<Check> kRegistration({
    .name = "check",
    .position = 25,
    .summary = "Find bad accesses, undefined values, races, barrier misuse and deadlocks",
    .examples = R"(  warpglass check reduce.cu
  warpglass check --leaks --sarif findings.sarif ./solver
  warpglass check --suppressions known.txt ctest)",
});

}  // namespace
}  // namespace warpglass::cli
