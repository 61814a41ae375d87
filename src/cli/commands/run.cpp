#include "cli/simulation.h"

namespace warpglass::cli {
namespace {

class Run : public Command {
 public:
  void declare(Options& options) override {
    simulation_.declare(options);
    simulation_.outputs.declare_json(options, run_);
  }

  int run() override {
    simulation_.run(run_);
    return simulation_.finish(run_);
  }

 private:
  Simulation simulation_{device::Mode::Run};
  records::Run run_;
};

const Registration<Run> kRegistration({
    .name = "run",
    .position = 10,
    .summary = "Run a program on a simulated GPU, as fast as possible",
    .examples = R"(  warpglass run saxpy.cu
  warpglass run --nvcc-flags "-DN=1024 -lcublas" gemm.cu --verify
  warpglass run --timeout 60 ctest -j8
  warpglass run python3 kernels.py)",
});

}  // namespace
}  // namespace warpglass::cli
