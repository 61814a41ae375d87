// Single measurements on request, by the kernels of a whole probe. probe/questions.h makes them.

#include <map>

#include "probe/instrument/chaser.h"
#include "support/error.h"

namespace warpglass::probe {
namespace {

class Answerer {
 public:
  Answerer(const Bench& bench, const Json& machine) : bench_(bench), machine_(machine) {}

  void answer_all(Json& tree) {
    if (tree.is_object() && tree.contains("kernel")) {
      tree = answer(tree);
    } else if (tree.is_structured()) {
      for (Json& branch : tree) answer_all(branch);
    }
  }

 private:
  Bytes size_of(const char* key) const { return Bytes(machine_.at(key).get<uint64_t>()); }

  const MemoryBench& memory() {
    if (!memory_) {
      memory_.emplace(bench_);
      memory_->longest_sweep = std::max(size_of("last_cache") / uint64_t{2} * 3, kMiB * 4);
    }
    return *memory_;
  }

  Nanoseconds chase(const std::string& path, Bytes footprint) {
    if (path == "shared") return shared_latency(bench_, memory());
    const std::map<std::string, Path> paths{{"vector", Path::Vector},
                                            {"scalar", Path::Scalar},
                                            {"texture", Path::Texture},
                                            {"pointer", Path::Pointer}};
    const Chaser chaser(bench_, memory(), paths.at(path));
    // The scalar cache's lines matter only while it does.
    const bool is_scalar = path == "scalar" && footprint <= size_of("scalar_cache") * 2;
    return chaser.at(std::min(footprint, chaser.reach()),
                     size_of(is_scalar ? "scalar_line" : "line"));
  }

  double answer(const Json& question) {
    const std::string kernel = question.at("kernel");
    const unsigned all_units = machine_.at("units");
    const unsigned units = question.value("units", all_units);
    if (kernel == "clock") return clock_with(bench_, units).count();
    if (kernel == "arithmetic") {
      return results_per_nanosecond(bench_, question.at("type").get<std::string>(),
                                    question.value("chains", 8U), units);
    }
    const Bytes footprint(question.value("footprint", memory().size.count()));
    if (kernel == "chase") return chase(question.at("path"), footprint).count();
    if (kernel == "shared_read")
      return shared_bandwidth(bench_, memory(), units, question.value("stride", 1U));
    if (kernel == "dram_write") return write_bandwidth(bench_, memory(), units);
    if (kernel == "copy") return upload_bandwidth(bench_, memory());
    if (kernel == "launch") return launch_time(bench_, memory()).count();
    if (kernel != "cache_read" && kernel != "dram_read") fail("the probe has no kernel {}", kernel);
    if (!reader_)
      reader_.emplace(bench_, memory(), all_units, size_of("first_cache"), size_of("last_cache"));
    return reader_->gigabytes_per_second(std::min(footprint, memory().size), units,
                                         question.value("rounds", 8U));
  }

  const Bench& bench_;
  const Json& machine_;
  std::optional<MemoryBench> memory_;
  std::optional<Reader> reader_;
};

}  // namespace

Json answer_questions(const Bench& bench, const Json& request) {
  Json tree = request.at("questions");
  Answerer(bench, request.at("machine")).answer_all(tree);
  return tree;
}

}  // namespace warpglass::probe
