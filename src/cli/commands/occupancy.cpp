#include "gpu/occupancy.h"

#include <nlohmann/json.hpp>

#include "cli/gpu_choice.h"
#include "cli/outputs.h"
#include "report/gpus.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

constexpr unsigned kDefaultBlockSize = 256;

class Occupancy : public Command {
 public:
  void declare(Options& options) override {
    choice_.declare(options);
    options.number("--registers", "Registers a thread", block_.registers_per_thread, 1).required =
        true;
    options.add("--shared", "BYTES", "Shared memory a block, as in 4096 or 48KiB",
                [this](const std::string& text) { block_.shared = parse_bytes(text); });
    options.number("--block", "Threads a block (default: the size that fills a unit best)",
                   block_.threads, 1);
    outputs_.declare_json(options, document_);
    outputs_.declare_html(options, document_);
  }

  int run() override {
    const gpu::Description gpu = choice_.load();
    if (block_.threads == 0) block_.threads = best_block_size(gpu);
    require_allowed(gpu);
    document_ = report::occupancy_document(gpu, block_);
    outputs_.write(report::occupancy_text(gpu, block_));
    return 0;
  }

 private:
  /// With no size given the question is what registers allow, so the size must not get in the way.
  unsigned best_block_size(const gpu::Description& gpu) const {
    const auto waves_with = [&](unsigned threads) {
      return gpu::occupancy(gpu, {threads, block_.registers_per_thread, block_.shared})
          .waves_per_unit;
    };
    unsigned best = std::min(kDefaultBlockSize, gpu.limits.threads_per_block);
    if (block_.shared > Bytes(0)) return best;
    const unsigned step = gpu.unit.wave_width;
    for (unsigned threads = step; threads <= gpu.limits.threads_per_block; threads += step) {
      if (waves_with(threads) > waves_with(best)) best = threads;
    }
    return best;
  }

  void require_allowed(const gpu::Description& gpu) const {
    const gpu::Limits& limits = gpu.limits;
    if (block_.threads > limits.threads_per_block) {
      fail("--block: {} allows at most {} threads a block", gpu.name, limits.threads_per_block);
    }
    if (block_.registers_per_thread > limits.registers_per_thread) {
      fail("--registers: {} allows at most {} a thread", gpu.name, limits.registers_per_thread);
    }
    const Bytes most_shared = std::max(limits.shared_per_block, limits.shared_per_block_optin);
    if (block_.shared > most_shared) {
      fail("--shared: {} allows at most {} a block", gpu.name, format_bytes(most_shared));
    }
  }

  GpuChoice choice_;
  gpu::BlockNeeds block_;
  Json document_;
  Outputs outputs_;
};

const Registration<Occupancy> kRegistration({
    .name = "occupancy",
    .position = 60,
    .summary = "Show how many waves are resident, and what limits them",
    .examples = R"(  warpglass occupancy --registers 64
  warpglass occupancy --gpu h100 --registers 40 --shared 48KiB --block 128)",
});

}  // namespace
}  // namespace warpglass::cli
