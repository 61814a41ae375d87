#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <numeric>
#include <sstream>

#include "analysis/library_work.h"
#include "gpu/load.h"

namespace warpglass::analysis {
namespace {

/// A line of workloads/libraries/calls.h100.csv; record.py beside it says what the sizes are.
struct Call {
  std::string set;
  std::string name;
  std::string type;
  std::string form;
  std::vector<double> sizes;
  double time = 0;

  double element_bytes() const { return type == "f64" ? 8 : type.ends_with("32") ? 4 : 2; }
  Precision precision() const {
    using enum Precision;
    return type == "f64" ? Fp64 : type == "f32" ? Fp32 : type == "tf32" ? Tf32 : Bits16;
  }
};

std::vector<Call> recorded_calls() {
  std::ifstream file("workloads/libraries/calls.h100.csv");
  std::vector<Call> calls;
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    std::ranges::replace(line, ',', ' ');
    std::istringstream words(line);
    Call& call = calls.emplace_back();
    words >> call.set >> call.name >> call.type >> call.form;
    for (double number = 0; words >> number;) call.sizes.push_back(number);
    call.time = call.sizes.back();
  }
  return calls;
}

MatrixProduct product_of(const Call& call) {
  const auto [batch, m, n, k] =
      std::tie(call.sizes[0], call.sizes[1], call.sizes[2], call.sizes[3]);
  const auto is_whole = [&](double row) { return std::fmod(row * call.element_bytes(), 16) == 0; };
  const bool is_linear = call.form == "linear";
  const bool is_aligned = is_whole(n) && is_whole(call.form == "tn" ? m : k) &&
                          is_whole(is_linear || call.form == "nt" ? k : n);
  return {call.precision(), batch, m, n, k, is_aligned, false, is_linear};
}

Convolution convolution_of(const Call& call) {
  using enum Convolution::Direction;
  const std::vector<double>& sizes = call.sizes;
  const double side = std::floor((sizes[2] - 1) / sizes[5]) + 1;
  Convolution convolution{call.name == "convolution"     ? Forward
                          : call.name == "data_gradient" ? DataGradient
                                                         : FilterGradient,
                          call.precision(),
                          sizes[0],
                          sizes[6],
                          sizes[1] / sizes[6],
                          sizes[3] / sizes[6],
                          sizes[2] * sizes[2],
                          side * side,
                          sizes[4] * sizes[4],
                          call.form == "nhwc"};
  if (call.type == "tf32") convolution.precision = precision_of_floats(convolution);
  return convolution;
}

std::pair<std::string, LibraryStep> kind_and_step_of(const Call& call) {
  using enum BatchNormalisation::Phase;
  const std::vector<double>& sizes = call.sizes;
  if (call.name == "gemm") return {"products", product_of(call)};
  if (call.name == "fft") {
    const Bytes bytes(static_cast<uint64_t>(sizes[0] * sizes[1]) * (call.form == "real" ? 8 : 16));
    return {"transforms", FourierTransform{sizes[1], 1, bytes}};
  }
  if (!call.name.starts_with("norm")) return {"convolutions", convolution_of(call)};
  return {"normalisations", BatchNormalisation{call.name == "norm_inference"  ? Inference
                                               : call.name == "norm_training" ? Training
                                                                              : Gradient,
                                               sizes[1], sizes[0] * sizes[1] * sizes[2] * sizes[3],
                                               call.element_bytes(), call.form == "nhwc"}};
}

TEST(LibraryTime, IsNearAnH100sOnShapesThatWereNotFitted) {
  const gpu::Description h100 = gpu::load("h100");
  std::map<std::string, std::vector<double>> errors;
  for (const Call& call : recorded_calls()) {
    const auto [kind, step] = kind_and_step_of(call);
    errors[call.set + " " + kind].push_back(
        std::abs(estimate(step, h100).time.count() / call.time - 1));
  }
  const std::map<std::string, double> allowed{
      {"products", 0.15}, {"convolutions", 0.25}, {"normalisations", 0.3}, {"transforms", 0.3}};
  ASSERT_EQ(errors.size(), 2 * allowed.size());
  for (auto& [name, all] : errors) {
    std::ranges::sort(all);
    const double mean = std::reduce(all.begin(), all.end()) / static_cast<double>(all.size());
    fmt::print("{}: {} calls, mean {:.1f}%, nine in ten within {:.0f}%\n", name, all.size(),
               100 * mean, 100 * all[all.size() * 9 / 10]);
    EXPECT_LT(mean, allowed.at(name.substr(name.find(' ') + 1))) << name;
  }
}

double slowdown(const LibraryStep& step, const std::string& setting) {
  return estimate(step, gpu::load("h100", std::vector{setting})).time /
         estimate(step, gpu::load("h100")).time;
}

TEST(LibraryTime, FollowsWhatLimitsIt) {
  const MatrixProduct square{Precision::Bits16, 1, 8192, 8192, 8192};
  const MatrixProduct thin{Precision::Bits16, 1, 16384, 8, 16384};
  EXPECT_NEAR(slowdown(square, "warpgroup.rate=1024"), 2, 0.1);
  EXPECT_NEAR(slowdown(square, "dram.mhz=1310"), 1, 0.1);
  EXPECT_NEAR(slowdown(thin, "warpgroup.rate=1024"), 1, 0.1);
  EXPECT_NEAR(slowdown(thin, "dram.mhz=1310"), 2, 0.4);
}

TEST(LibraryTime, NeverBeatsAnyGpusMemory) {
  for (const std::string& name : gpu::builtin_names()) {
    const gpu::Description gpu = gpu::load(name);
    for (const Precision precision :
         {Precision::Fp64, Precision::Fp32, Precision::Bits16, Precision::Bits8}) {
      const Nanoseconds time = estimate(MatrixProduct{precision, 1, 4096, 4096, 64}, gpu).time;
      EXPECT_TRUE(std::isfinite(time.count())) << name;
      EXPECT_GT(time, duration_of(Bytes(4096 * 4096), gpu.dram.bandwidth)) << name;
    }
  }
}

}  // namespace
}  // namespace warpglass::analysis
