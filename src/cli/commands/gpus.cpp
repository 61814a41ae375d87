#include "report/gpus.h"

#include <nlohmann/json.hpp>

#include "cli/gpu_choice.h"
#include "cli/outputs.h"

namespace warpglass::cli {
namespace {

class Gpus : public Command {
 public:
  void declare(Options& options) override {
    options.text("GPU", "NAME|FILE", "Show this one in full", choice_.name);
    choice_.declare_overrides(options);
    outputs_.declare_json(options, document_);
    outputs_.declare_html(options, document_);
    outputs_.declare(options, "--csv", "CSV",
                     [this](const records::Sink& sink) { sink(report::gpus_csv(document_)); });
  }

  int run() override {
    std::vector<gpu::Description> gpus;
    const bool lists_all = choice_.name.empty();
    for (const auto& name : lists_all ? gpu::builtin_names() : std::vector{choice_.name}) {
      gpus.push_back(gpu::load(name, choice_.overrides));
    }
    document_ = report::gpus_document(gpus, !lists_all);
    outputs_.write(lists_all ? report::gpu_list_text(gpus) : report::gpu_text(gpus[0]));
    return 0;
  }

 private:
  GpuChoice choice_{.name = ""};
  Json document_;
  Outputs outputs_;
};

const Registration<Gpus> kRegistration({
    .name = "gpus",
    .position = 50,
    .summary = "List the GPUs, or show one with the source of each figure",
    .examples = R"(  warpglass gpus
  warpglass gpus h100 --html h100.html
  warpglass gpus my.toml --json -)",
});

}  // namespace
}  // namespace warpglass::cli
