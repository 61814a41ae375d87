// How long a vendor's library takes. A product is cut into tiles, which the units work through in
// waves; the library is taken to choose the tile, and the split of the sum, that would be fastest.

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/library_work.h"
#include "gpu/description.h"

namespace warpglass::analysis {
namespace {

using gpu::PipeKind;

constexpr std::array kLongSides{32.0, 64.0, 128.0, 256.0};
constexpr std::array kShortSides{8.0, 16.0, 32.0, 64.0, 96.0, 128.0, 192.0};
constexpr double kLargestTile = 256 * 128;
constexpr double kMostSplits = 128;
/// The sums of a product with a bias are split in a small workspace.
constexpr double kMostSplitsWithBias = 8;
/// Without tensor cores, each row and column of a tile is loaded by this many threads.
constexpr double kThreadsAlongTile = 16;
/// Winograd's F(2x2, 3x3) takes 16 products for 36.
constexpr double kWinogradSaving = 36.0 / 16;

/// How a kernel multiplies.
enum class Engine { Vector, Matrix, Warpgroup };

double bytes_of(Precision precision) {
  return std::array{8, 4, 4, 2, 1}[static_cast<size_t>(precision)];
}

/// Times are in nanoseconds.
class Model {
 public:
  explicit Model(const gpu::Description& gpu)
      : gpu_(gpu), fit_(gpu.libraries), gigahertz_(gpu.clock.count() / 1e3) {}

  LibraryEstimate operator()(const MatrixProduct& product) const {
    const auto& [precision, batch, m, n, k, is_aligned, adds_to_result, has_bias] = product;
    const double traffic =
        batch * bytes_of(precision) * (m * k + n * k + m * n * (adds_to_result ? 2 : 1));
    const double flops = 2 * batch * m * n * k;
    if (std::min(m, n) == 1) return finish(start() + streaming(traffic), flops, "dram");

    Kernel kernel{precision, engine_for(precision), batch, m, n, k, traffic};
    if (kernel.engine == Engine::Matrix && precision != Precision::Fp64 && !is_aligned) {
      kernel.efficiency = fit_.unaligned_efficiency;
    } else if (kernel.engine == Engine::Matrix && bytes_of(precision) <= 2 &&
               gpu_.warpgroup.rate > 0) {
      kernel.engine = Engine::Warpgroup;
      kernel.narrowest = kShortSides.front();
    }
    kernel.most_splits = batch > 1                                     ? 1
                         : has_bias && kernel.engine == Engine::Vector ? kMostSplitsWithBias
                                                                       : kMostSplits;
    const auto [time, limiter] = fastest(kernel);
    return finish(start() + (kernel.engine == Engine::Warpgroup ? 0 : load_latency()) + time, flops,
                  limiter);
  }

  /// An implicit product, around which tensor cores need the channels to come last.
  LibraryEstimate operator()(const Convolution& convolution) const {
    using enum Convolution::Direction;
    const auto& [direction, precision, images, groups, inputs, outputs, input_pixels, output_pixels,
                 window, is_channels_last] = convolution;
    const double x = images * groups * inputs * input_pixels * bytes_of(precision);
    const double y = images * groups * outputs * output_pixels * bytes_of(precision);
    const double w = groups * outputs * inputs * window * bytes_of(precision);
    const double products = images * output_pixels * groups * outputs * inputs * window;
    const double fixed = start() + load_latency();
    const double direct_rate = gpu_.lanes(PipeKind::Fp32) * gigahertz_ * fit_.vector_efficiency *
                               fit_.unaligned_efficiency;
    if (inputs == 1 && groups > 1) {
      const double time = std::max(products / direct_rate, streaming(x + y));
      return finish(fixed + time / (direction == Forward ? 1 : fit_.gradient_efficiency),
                    2 * products, "dram");
    }
    const double touched =
        direction == DataGradient ? 1 : std::min(1.0, window * output_pixels / input_pixels);
    const Kernel kernel = implicit_product(convolution, x * touched + y + w);
    auto [time, limiter] = fastest(kernel);
    if (kernel.engine == Engine::Vector && direction != Forward) {
      const double direct =
          std::max(products / (direct_rate * fit_.gradient_efficiency), streaming(x + y));
      time = std::min(time, direct + 2 * next_kernel());
    } else if (kernel.engine != Engine::Vector && !is_channels_last && !is_plain(convolution)) {
      for (const double bytes : {x, y, window > 1 ? w : 0})
        time += bytes > 0 ? next_kernel() + streaming(2 * bytes) : 0;
    }
    return finish(fixed + time, 2 * products, limiter);
  }

  /// Unless the channels come last, one block gathers the statistics of a whole channel.
  LibraryEstimate operator()(const BatchNormalisation& norm) const {
    using enum BatchNormalisation::Phase;
    const double bytes = norm.elements * norm.element_bytes;
    if (norm.phase == Inference) {
      const double cycles =
          norm.elements / gpu_.units / fit_.inferred_per_clock * (norm.is_channels_last ? 2 : 1);
      return finish(start() + std::max(streaming(2 * bytes), cycles / gigahertz_), 0, "dram");
    }
    const double inputs = norm.phase == Gradient ? 2 : 1;
    const bool is_resident = norm.is_channels_last
                                 ? 2 * inputs * bytes < number(gpu_.l2.size)
                                 : inputs * bytes / norm.channels <= number(gpu_.shared.size);
    const double memory = streaming(bytes * (1 + inputs * (is_resident ? 1 : 2)));
    if (norm.is_channels_last) return finish(2 * start() + memory, 0, "dram");
    const double cycles = std::ceil(norm.channels / gpu_.units) * inputs * norm.elements /
                          norm.channels / (is_resident ? fit_.resident_per_clock : 1);
    return finish(start() + std::max(memory, cycles / gigahertz_), 0,
                  memory * gigahertz_ > cycles ? "dram" : "latency");
  }

  /// A pass for each axis, and at least two if a transform does not fit in shared memory.
  LibraryEstimate operator()(const FourierTransform& transform) const {
    constexpr double kPointBytes = 8;
    const double passes = std::max(
        transform.axes, transform.length * kPointBytes > number(gpu_.shared.size) ? 2.0 : 1.0);
    return finish(passes * (start() + from_dram(number(transform.bytes))), 0, "dram");
  }

  LibraryEstimate operator()(const MemoryPass& pass) const {
    return finish(next_kernel() + streaming(number(pass.bytes)), 0, "dram");
  }

 private:
  struct Kernel {
    Precision precision;
    Engine engine;
    double batch;
    double m;
    double n;
    double k;
    double traffic;
    double efficiency = 1;
    double narrowest = 32;  ///< Of its tiles' sides.
    double most_splits = 1;
  };

  struct Timed {
    double time;
    const char* limiter;
  };

  static double number(Bytes bytes) { return static_cast<double>(bytes.count()); }
  static bool is_plain(const Convolution& convolution) {
    return convolution.window == 1 && convolution.input_pixels == convolution.output_pixels;
  }

  LibraryEstimate finish(double time, double flops, const char* limiter) const {
    return {Nanoseconds(time), flops, time < 2 * start() ? "launch" : limiter};
  }

  double start() const { return (gpu_.launch.overhead + fit_.call_overhead).count(); }
  double next_kernel() const { return (gpu_.launch.overhead + fit_.kernel_overhead).count(); }
  double load_latency() const { return duration_of(fit_.step_latency, gpu_.clock).count(); }
  double from_dram(double bytes) const {
    return bytes / (gpu_.dram.bandwidth.count() * fit_.memory_efficiency);
  }
  double streaming(double bytes) const {
    return bytes / (gpu_.dram.bandwidth.count() * fit_.layout_efficiency);
  }

  Engine engine_for(Precision precision) const {
    const bool is_wide = precision == Precision::Fp64;
    const bool has_fast_doubles =
        2 * gpu_.pipe(PipeKind::Fp64).rate >= gpu_.pipe(PipeKind::Fp32).rate &&
        gpu_.limits.compute_major >= 8;
    const bool uses_matrix = gpu_.pipe(PipeKind::Matrix).rate > 0 && precision != Precision::Fp32 &&
                             (!is_wide || has_fast_doubles);
    return uses_matrix ? Engine::Matrix : Engine::Vector;
  }

  /// The multiply-adds of one unit in a nanosecond.
  double rate_of(const Kernel& kernel) const {
    const bool is_wide = kernel.precision == Precision::Fp64;
    if (kernel.engine == Engine::Vector) {
      const gpu::Pipe& doubles = gpu_.pipe(PipeKind::Fp64);
      const double floats = gpu_.pipe(PipeKind::Fp32).rate;
      const double halves = bytes_of(kernel.precision) <= 2 ? gpu_.pipe(PipeKind::Fp16).rate : 0;
      const double lanes = !is_wide           ? std::max(floats, halves)
                           : doubles.rate > 0 ? doubles.rate
                                              : floats / doubles.emulation_cost;
      return lanes * gigahertz_ * fit_.vector_efficiency;
    }
    const gpu::Warpgroup& group = gpu_.warpgroup;
    const double limit =
        group.clock > Megahertz(0) && !gpu_.hold_clock ? group.clock.count() / 1e3 : gigahertz_;
    const double halves = group.rate > 0 ? group.rate * std::min(gigahertz_, limit)
                                         : gpu_.pipe(PipeKind::Matrix).rate * gigahertz_;
    return halves * fit_.matrix_efficiency *
           (is_wide ? fit_.vector_efficiency / gpu_.compiler.matrix_fp64_cost
                    : 2 / bytes_of(kernel.precision));
  }

  Kernel implicit_product(const Convolution& convolution, double traffic) const {
    using enum Convolution::Direction;
    constexpr double kChannelGranuleBytes = 64;
    constexpr double kLeastWinogradChannels = 32;
    const auto& [direction, precision, images, groups, inputs, outputs, input_pixels, output_pixels,
                 window, is_channels_last] = convolution;
    const Engine engine = engine_for(precision);
    const double granule = engine == Engine::Vector || is_plain(convolution)
                               ? 1
                               : kChannelGranuleBytes / bytes_of(precision);
    const double depth = std::ceil(inputs / granule) * granule * window;
    Kernel kernel{precision, engine, groups, images * output_pixels, outputs, depth, traffic};
    if (direction == DataGradient) {
      std::tie(kernel.m, kernel.n, kernel.k) =
          std::tuple(images * input_pixels, inputs,
                     outputs * std::max(window * output_pixels / input_pixels, 1.0));
    } else if (direction == FilterGradient) {
      std::swap(kernel.m, kernel.k);
      kernel.most_splits = kMostSplits;
    }
    const bool is_strided = input_pixels != output_pixels;
    if (engine != Engine::Vector && precision != Precision::Fp64)
      kernel.narrowest = is_plain(convolution) ? kShortSides.front() : 64;
    if (!is_plain(convolution)) kernel.efficiency = fit_.convolution_efficiency;
    if (direction == FilterGradient || (direction == DataGradient && is_strided))
      kernel.efficiency *= fit_.gradient_efficiency;
    if (engine == Engine::Vector && direction == FilterGradient && window > 1 && !is_strided &&
        inputs >= kLeastWinogradChannels)
      kernel.efficiency *= kWinogradSaving;
    return kernel;
  }

  Timed time_tiles(const Kernel& kernel, double rows, double columns, double splits) const {
    constexpr std::array kStages{2, 3, 5};
    constexpr double kStepBytes = 128;
    constexpr double kVectorStep = 8;
    const bool is_vector = kernel.engine == Engine::Vector;
    const double element = bytes_of(kernel.precision);
    const double tiles = kernel.batch * splits * std::ceil(std::max(kernel.m, kernel.n) / rows) *
                         std::ceil(std::min(kernel.m, kernel.n) / columns);
    const double waves = std::ceil(tiles / gpu_.units);
    const double step = is_vector ? kVectorStep : kStepBytes / element;
    const double steps = std::ceil(kernel.k / splits / step);

    const double work = waves * steps * step / kernel.efficiency;
    const double arithmetic =
        work * (rows * columns + (is_vector ? kThreadsAlongTile * (rows + columns) : 0)) /
        rate_of(kernel);
    const double loads = work * (rows + columns) * element /
                         (gpu_.path.read_bytes_per_clock * gigahertz_ * fit_.cache_efficiency);
    const double waiting = steps * load_latency() / kStages[static_cast<size_t>(kernel.engine)];
    const double stores =
        waves * duration_of(fit_.tile_overhead, gpu_.clock).count() * rows * columns / kLargestTile;
    const double busy = std::max({arithmetic, loads, waiting}) + stores;
    const double memory = from_dram(kernel.traffic);
    // Arithmetic and memory overlap, but not wholly.
    const double norm = fit_.overlap_norm;
    double time = std::pow(std::pow(busy, norm) + std::pow(memory, norm), 1 / norm);
    if (splits > 1)
      time += next_kernel() + fit_.call_overhead.count() +
              from_dram(2 * splits * kernel.batch * kernel.m * kernel.n * sizeof(float));
    const char* pipe = !is_vector                            ? "matrix"
                       : kernel.precision == Precision::Fp64 ? "fp64"
                                                             : "fp32";
    return {time, memory > busy                           ? "dram"
                  : waiting > std::max(arithmetic, loads) ? "latency"
                  : loads > arithmetic                    ? "l2"
                                                          : pipe};
  }

  Timed fastest(const Kernel& kernel) const {
    Timed best{HUGE_VAL, ""};
    for (const double rows : kLongSides) {
      for (const double columns : kShortSides) {
        if (columns < kernel.narrowest || 2 * columns > 3 * rows || rows * columns > kLargestTile)
          continue;
        for (int splits = 1; splits <= kernel.most_splits; splits *= 2) {
          const Timed timed = time_tiles(kernel, rows, columns, splits);
          if (timed.time < best.time) best = timed;
        }
      }
    }
    return best;
  }

  const gpu::Description& gpu_;
  const gpu::Libraries& fit_;
  double gigahertz_;
};

}  // namespace

Precision precision_of_floats(const Convolution& convolution) {
  constexpr double kLeastProducts = 1 << 22;
  constexpr double kLeastWithFewChannels = 1 << 26;
  const double products = convolution.images * convolution.output_pixels * convolution.groups *
                          convolution.outputs * convolution.inputs * convolution.window;
  const bool is_worth_it =
      convolution.inputs > 1 &&
      products >= (convolution.inputs < 4 ? kLeastWithFewChannels : kLeastProducts);
  return is_worth_it ? Precision::Tf32 : Precision::Fp32;
}

LibraryEstimate estimate(const LibraryStep& step, const gpu::Description& gpu) {
  return std::visit(Model(gpu), step);
}

}  // namespace warpglass::analysis
