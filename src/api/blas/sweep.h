#pragma once

#include "api/blas/matrix.h"

namespace warpglass::api {

/// The work of a blocked solve or factorisation. It goes down the diagonal a panel at a time, and
/// after each panel a product updates the rows that are left.
struct Sweep {
  int64_t depth = 0;  ///< The length of the diagonal.
  int64_t rows = 0;
  int64_t columns = 0;
  /// They are right-hand sides, so the sweep does not use them up as it does the rows.
  bool keeps_columns = false;
  /// For each element that is left and each column of the panel: 1 in LU, 2 with reflectors.
  double multiply_adds = 1;
  /// The kernels that each column of a panel waits for, as for its pivot or its norm.
  int kernels_per_column = 0;
  /// How often each column reads all that is left, as a reduction from both sides must.
  int reads_per_column = 0;
};

std::vector<analysis::LibraryStep> steps_of(const std::vector<Sweep>& sweeps, Type type,
                                            int64_t batch);

}  // namespace warpglass::api
