#pragma once

#include "lab/rig.h"

namespace warpglass::lab {

enum class Arithmetic {
  Fp32Fma,
  Fp32Add,
  Fp64Fma,
  Fp64MultiplyThenAdd,  ///< Written as two operations, which a compiler may fuse.
  Fp16Fma,
  Int16Add,
  Int32Add,
  Int32MultiplyAdd,
  Int64Add,
  ReciprocalRoot,
  DenseMatrix,
  SparseMatrix,
};

struct Rate {
  double per_clock = 0;   ///< Results, a multiply-add counting once.
  double per_second = 0;  ///< At the clock that the power limit allowed.
  analysis::LaunchProfile profile;
};

/// Runs `chains` independent chains of one operation in each thread of `blocks` blocks.
Rate measure_rate(const gpu::Description& gpu, Arithmetic arithmetic, unsigned blocks = 1,
                  unsigned chains = 8);

/// The same on the whole chip, in units of 10^12 operations a second; a multiply-add counts twice.
double measure_teraflops(const gpu::Description& gpu, Arithmetic arithmetic, unsigned chains = 8);

/// The rate of the work by which the launch `longer` exceeds `shorter`, which cancels fixed costs.
Rate rate_between(const analysis::LaunchProfile& shorter, const analysis::LaunchProfile& longer,
                  double extra_work);

}  // namespace warpglass::lab
