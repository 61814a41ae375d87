#include "lab/published.h"

#include <cmath>

#include "gpu/load.h"
#include "lab/memory.h"

namespace warpglass::lab {
namespace {

using enum Arithmetic;
using enum Path;
using gpu::Description;

constexpr double kTolerance = 0.1;
constexpr double kOrMore = INFINITY;

struct Range {
  Range(double only) : low(only), high(only) {}  // NOLINT: a single figure is a range.
  Range(double low, double high) : low(low), high(high) {}
  double low;
  double high;
};

/// Collects the figures of one card after another.
class Table {
 public:
  void card(std::string gpu, std::vector<std::string> settings = {}) {
    gpu_ = std::move(gpu);
    settings_ = std::move(settings);
  }

  void cycles(const std::string& level, Path path, Bytes footprint, Range range,
              const char* source) {
    add(level + " latency", "cycles", range, source,
        [=](const Description& gpu) { return measure_latency(gpu, path, footprint); });
  }

  void nanoseconds(const std::string& level, Path path, Bytes footprint, Range range,
                   const char* source) {
    add(level + " latency", "ns", range, source, [=](const Description& gpu) {
      return measure_latency(gpu, path, footprint) * 1e3 / gpu.clock.count();
    });
  }

  void tera(const char* what, Arithmetic kind, Range range, const char* source,
            unsigned chains = 8) {
    add(what, "T/s", range, source,
        [=](const Description& gpu) { return measure_teraflops(gpu, kind, chains); });
  }

  void cache(const std::string& level, Bytes footprint, Range range, const char* source) {
    add(level + " bandwidth", "GB/s", range, source, [=](const Description& gpu) {
      return measure_cache_bandwidth(gpu, footprint, 4 * gpu.units).per_second / 1e9;
    });
  }

  void dram(Range range, const char* source, bool writes = false) {
    add(writes ? "DRAM writes" : "DRAM reads", "GB/s", range, source, [=](const Description& gpu) {
      return measure_dram_bandwidth(gpu, writes).per_second / 1e9;
    });
  }

  void copies(Range range, const char* source) {
    add("copies to the device", "GB/s", range, source, [](const Description& gpu) {
      const Bytes size = kMiB * 256;
      const auto direction = timing::Direction::HostToDevice;
      return static_cast<double>(size.count()) /
             timing::Simulator(gpu, {}).time_transfer(direction, size, true).count();
    });
  }

  void launch(Range range, const char* source) {
    add("empty launch", "us", range, source,
        [](const Description& gpu) { return Rig(gpu, kKiB).run({}).time.count() / 1e3; });
  }

  std::vector<Published> figures;

 private:
  void add(std::string what, const char* unit, Range range, const char* source,
           std::function<double(const Description&)> kernel) {
    figures.push_back(
        {gpu_, settings_, std::move(what), unit, range.low, range.high, source, std::move(kernel)});
  }

  std::string gpu_;
  std::vector<std::string> settings_;
};

constexpr Bytes kSmall = kKiB * 2;

void add_amd(Table& table) {
  table.card("hd6950");
  table.nanoseconds("LDS", Shared, kSmall, {78, kOrMore}, "C-6950");
  table.nanoseconds("first-level", Vector, kSmall, {200, kOrMore}, "C-GCN");
  table.card("hd6950", {"units=24", "clock.mhz=880", "dram.mhz=2750"});
  table.tera("FP32, scalar", Fp32Fma, 0.674, "CLP", 1);
  table.tera("FP32, float2", Fp32Fma, 1.346, "CLP", 2);
  table.tera("FP32, float4", Fp32Fma, 2.601, "CLP", 4);
  table.tera("FP64", Fp64Fma, 0.671, "CLP");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 0.538, "CLP");
  table.dram(155, "CLP");
  table.copies({3.5, 4.4}, "CLP");
  table.launch(44, "CLP");

  table.card("hd7950");
  table.nanoseconds("scalar", Scalar, kSmall, 49, "C-GCN");
  table.card("hd7950", {"units=32", "clock.mhz=1125", "dram.mhz=3000"});
  table.tera("FP32", Fp32Fma, 3.82, "CLP");
  table.tera("FP64", Fp64Fma, 0.907, "CLP");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 0.811, "CLP");
  table.dram(247, "CLP");
  table.copies({5.6, 9.1}, "CLP");
  table.launch(36, "CLP");

  table.card("rx6900xt");
  table.nanoseconds("LDS", Shared, kSmall, 19.5, "C-RDNA2");
  table.nanoseconds("scalar", Scalar, kSmall, 17.4, "C-RDNA3");
  table.cycles("L0", Vector, kSmall, 73, "RRZE");
  table.cycles("L1", Vector, kKiB * 64, 123, "RRZE");
  table.cycles("L2", Vector, kMiB, 221, "RRZE");
  table.cycles("Infinity Cache", Vector, kMiB * 8, 423, "RRZE");
  table.nanoseconds("DRAM", Vector, kUncached, {230, 255}, "C-BW");
  table.tera("FP32", Fp32Fma, 25.4, "CLP");
  table.tera("FP64", Fp64Fma, 1.61, "CLP");
  table.tera("FP16", Fp16Fma, 49.4, "CLP");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 5.09, "CLP");
  table.dram(500, "CLP");
  table.cache("L2", kMiB * 3, {4300, 5100}, "RRZE");
  table.cache("Infinity Cache", kMiB * 32, 1940, "RRZE");

  table.card("rx7900xtx");
  table.nanoseconds("scalar", Scalar, kSmall, 15.4, "C-RDNA3");
  table.nanoseconds("Infinity Cache, scalar", Scalar, kMiB * 12, 128.4, "C-PWR");
  table.nanoseconds("Infinity Cache, vector", Vector, kMiB * 12, 150.3, "C-PWR");
  table.tera("FP32", Fp32Fma, 62.9, "C-RDNA3");
  table.tera("FP16", Fp16Fma, 62.9, "C-RDNA3");
  table.tera("FP16 matrix", DenseMatrix, 105, "GEMM");
  table.cache("L2", kMiB * 4, 5700, "C-H100");
  table.cache("Infinity Cache", kMiB * 32, 2950, "C-H100");
}

void add_intel(Table& table) {
  table.card("hd530");  // The card tested had 23 of the 24 execution units.
  table.tera("FP32", Fp32Fma, 0.327 * 24 / 23, "CLP");
  table.tera("FP64", Fp64Fma, 0.082 * 24 / 23, "CLP");
  table.tera("FP16", Fp16Fma, 0.645 * 24 / 23, "CLP");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 0.109 * 24 / 23, "CLP");
  table.dram(15.2, "CLP");
  table.launch(34, "CLP");

  table.card("a770");
  table.tera("FP32", Fp32Fma, {13.0, 19.2}, "CLP, VKP");
  table.tera("FP16", Fp16Fma, {19.6, 25.9}, "CLP, VKP");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 4.8, "CLP");
  table.dram(421, "CLP");

  table.card("b580");
  table.nanoseconds("local", Shared, kSmall, 15.2, "C-B580");
  table.cycles("first-level", Vector, kSmall, 45, "IGC");
  table.cycles("L2", Vector, kMiB, 200, "IGC");
  table.cycles("sampler", Texture, kSmall, 214, "IGC");
  table.nanoseconds("DRAM", Vector, kUncached, 305, "C-B580");
  table.tera("FP32", Fp32Fma, 14.4, "OCLB");
  table.tera("FP64", Fp64Fma, 0.898, "OCLB");
  table.tera("FP16", Fp16Fma, 26.9, "OCLB");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 4.62, "OCLB");

  table.card("xe3");
  table.cache("first-level", kKiB * 16, 6000, "PTL");
}

void add_older_nvidia(Table& table) {
  table.card("t4");
  table.tera("FP32", Fp32Fma, 8.03, "CLP");
  table.tera("FP64", Fp64Fma, 0.256, "CLP");
  table.dram(235, "CLP");
  table.copies(12.17, "CLP");

  table.card("v100", {"clock.mhz=1380"});
  table.cycles("L1", Vector, kSmall, 28, "RRZE");
  table.cycles("L2", Vector, kMiB, 212, "RRZE");
  table.cycles("DRAM", Vector, kUncached, 434, "RRZE");
  table.tera("FP32", Fp32Fma, 14.1, "CLP");
  table.tera("FP64", Fp64Fma, 7.08, "CLP");
  table.cache("L2", kMiB * 4, 2429, "RRZE");
  table.dram(867, "RRZE");

  table.card("a100");
  table.cycles("L1", Vector, kSmall, 33, "RRZE");
  table.cycles("L2", Vector, kMiB, 206, "RRZE");
  table.cycles("DRAM", Vector, kUncached, 552, "RRZE");
  table.tera("FP32", Fp32Fma, 19.35, "CLP");
  table.tera("FP64", Fp64Fma, 9.72, "CLP");
  table.dram(1776, "RRZE");
}

void add_nvidia(Table& table) {
  table.card("rtx4090");
  table.cycles("L1", Vector, kSmall, 40, "DEW");
  table.cycles("L2", Vector, kMiB, {270, 296}, "C-BW, DEW");
  table.cycles("DRAM", Vector, kUncached, 636, "DEW");
  table.tera("FP32", Fp32Fma, 77.0, "CLP");
  table.tera("FP64", Fp64Fma, 1.36, "CLP");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 40.8, "CLP");
  table.tera("FP16 matrix", DenseMatrix, 168, "GEMM");
  table.dram(921, "CLP");
  table.cache("L2", kMiB * 16, 5000, "C-4090");
  table.copies({20, 21}, "CLP");

  table.card("rtx5090");
  table.cycles("L1", Vector, kSmall, 44, "DEW");
  table.cycles("L2", Vector, kMiB, {313, 360}, "C-BW, DEW");
  table.cycles("DRAM", Vector, kUncached, {792, 936}, "C-BW, DEW");

  table.card("h100");
  table.cycles("shared", Shared, kSmall, {28.6, 30}, "HSTUDY, MT4G");
  table.cycles("L1", Vector, kSmall, {38, 40}, "MT4G, HSTUDY");
  table.cycles("texture", Texture, kSmall, 39, "MT4G");
  table.cycles("L2", Vector, kMiB, {219, 260}, "MT4G, HSTUDY");
  table.cycles("DRAM", Vector, kUncached, {570, 834}, "HSTUDY, MT4G");
  table.tera("FP32", Fp32Fma, 62.9, "OCLB");
  table.tera("FP64", Fp64Fma, 31.2, "OCLB");
  table.tera("FP16", Fp16Fma, 123.7, "OCLB");
  table.tera("INT32 multiply-add", Int32MultiplyAdd, 32.9, "OCLB");
  table.dram(3026, "OCLB");
  table.dram(3056, "OCLB", true);
  table.cache("L2", kMiB * 16, 4863, "MT4G");

  table.card("h200");
  table.cycles("L1", Vector, kSmall, {32, 40}, "RRZE, DEW");
  table.cycles("L2", Vector, kMiB, 280, "RRZE");
  table.cycles("DRAM", Vector, kUncached, {610, 690}, "RRZE");
}

}  // namespace

double Published::simulate() const { return kernel(gpu::load(gpu, settings)); }

bool Published::is_met_by(double simulated) const {
  if (low == high) return std::abs(simulated / low - 1) <= kTolerance;
  return simulated >= low && simulated <= high;
}

const std::vector<Published>& published_figures() {
  static const std::vector<Published> figures = [] {
    Table table;
    add_amd(table);
    add_intel(table);
    add_older_nvidia(table);
    add_nvidia(table);
    return std::move(table.figures);
  }();
  return figures;
}

}  // namespace warpglass::lab
