#pragma once

#include <variant>

#include "support/units.h"

// What a call of a closed library does, in the terms in which its time is estimated.

namespace warpglass::gpu {
struct Description;
}

namespace warpglass::analysis {

/// How products are taken. 16 and 8 bits stand for any type of that width.
enum class Precision { Fp64, Fp32, Tf32, Bits16, Bits8 };

/// A batch of m by k matrices times k by n. A complex product counts as four real ones.
struct MatrixProduct {
  Precision precision = Precision::Fp32;
  double batch = 1;
  double m = 1;
  double n = 1;
  double k = 1;
  bool is_aligned = true;  ///< Each row or column starts at a multiple of 16 bytes.
  bool adds_to_result = false;
  bool has_bias = false;
};

struct Convolution {
  enum class Direction { Forward, DataGradient, FilterGradient };

  Direction direction = Direction::Forward;
  Precision precision = Precision::Fp32;
  double images = 1;
  double groups = 1;
  double inputs = 1;  ///< The channels of one group, like the next.
  double outputs = 1;
  double input_pixels = 1;
  double output_pixels = 1;
  double window = 1;  ///< The pixels of a filter.
  bool is_channels_last = false;
};

struct BatchNormalisation {
  enum class Phase { Inference, Training, Gradient };

  Phase phase = Phase::Inference;
  double channels = 1;
  double elements = 1;  ///< Of all channels together.
  double element_bytes = 1;
  bool is_channels_last = false;
};

struct FourierTransform {
  double length = 1;  ///< The points of one transform, along all its axes together.
  double axes = 1;
  Bytes bytes;  ///< Read and written by one pass over the batch.
};

/// A kernel that memory limits.
struct MemoryPass {
  Bytes bytes;
};

using LibraryStep =
    std::variant<MatrixProduct, Convolution, BatchNormalisation, FourierTransform, MemoryPass>;

struct LibraryEstimate {
  Nanoseconds time;
  double flops = 0;
  const char* limiter = "";
};

/// Fp32 or Tf32: even where it may, cuDNN leaves the tensor cores out of small convolutions.
Precision precision_of_floats(const Convolution& convolution);

/// With cold caches.
LibraryEstimate estimate(const LibraryStep& step, const gpu::Description& gpu);

}  // namespace warpglass::analysis
