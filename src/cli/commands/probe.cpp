#include "report/probe.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/gpu_choice.h"
#include "cli/outputs.h"
#include "cli/probing.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

std::string checked_parts(const std::string& list) {
  const std::vector<std::string> known = {"rate", "latency", "caches", "bandwidth", "clock"};
  std::istringstream words(to_lower(list) + ",");
  for (std::string word; std::getline(words, word, ',');) {
    const std::string part(trim(word));
    if (std::ranges::find(known, part) == known.end())
      fail("'{}' is none of {}.{}", part, kAllProbeParts, suggestion(part, known));
  }
  return to_lower(list);
}

class Probe : public Command {
 public:
  void declare(Options& options) override {
    gpu_.name.clear();
    gpu_.declare(options);
    options.number("--device", "Probe this real OpenCL device instead; the first is 0", device_, 0,
                   kSimulated - 1);
    options.add("--only", "PARTS", fmt::format("Measure only some of {}", kAllProbeParts),
                [this](const std::string& list) { parts_ = checked_parts(list); });
    options.number("--threads", "Host threads (default: all)", threads_, 1, 1024);
    outputs_.declare_json(options, document_);
    outputs_.declare_html(options, document_);
  }

  int run() override {
    const bool is_real = device_ != kSimulated;
    if (is_real && (!gpu_.name.empty() || !gpu_.overrides.empty()))
      fail(
          "--gpu and --set are for a simulated GPU, and --device for a real one; give one or the "
          "other");
    if (gpu_.name.empty()) gpu_.name = device::kDefaultGpu;
    const std::optional<Json> results =
        is_real ? probe_device(device_, parts_) : probe_description(gpu_.load(), parts_, threads_);
    if (!results) return exit_statuses().own_failure;
    document_ = *results;
    outputs_.write(report::probe_text(document_));
    return 0;
  }

 private:
  static constexpr unsigned kSimulated = UINT32_MAX;

  GpuChoice gpu_;
  unsigned device_ = kSimulated;
  unsigned threads_ = 0;
  std::string parts_ = kAllProbeParts;
  Json document_;
  Outputs outputs_;
};

const Registration<Probe> kRegistration({
    .name = "probe",
    .position = 62,
    .summary = "Measure a simulated or a real GPU with microbenchmarks",
    .examples = R"(  warpglass probe --gpu rx6900xt --only latency
  warpglass probe --device 0 --json mine.json)",
});

}  // namespace
}  // namespace warpglass::cli
