#include "api/blas/sweep.h"

#include <algorithm>

#include "api/blas/product.h"

namespace warpglass::api {
namespace {

constexpr int64_t kPanelColumns = 32;

void add_panel(std::vector<analysis::LibraryStep>& steps, const Sweep& sweep, int64_t first,
               Type type, int64_t batch) {
  const int64_t width = std::min(kPanelColumns, sweep.depth - first);
  // What is left in the middle of the panel.
  const int64_t done = first + width / 2;
  const int64_t rows = sweep.rows - done;
  const int64_t columns = sweep.columns - (sweep.keeps_columns ? 0 : done);
  const auto pass_over = [&](int64_t elements) {
    return analysis::MemoryPass{Bytes(batch * elements * bytes_of(type))};
  };
  steps.emplace_back(pass_over(2 * (sweep.rows - first) * width));
  // A batch's kernels keep a member's panel on the chip, and go through its columns themselves.
  const int64_t turns = batch > 1 ? 1 : width;
  steps.insert(steps.end(), turns * sweep.kernels_per_column, pass_over(rows));
  steps.insert(steps.end(), turns * sweep.reads_per_column, pass_over(rows * columns));

  analysis::MatrixProduct update = plain_product(type, rows, columns, width);
  update.k *= sweep.multiply_adds;
  update.batch = static_cast<double>(batch);
  update.adds_to_result = true;
  steps.emplace_back(update);
}

}  // namespace

std::vector<analysis::LibraryStep> steps_of(const std::vector<Sweep>& sweeps, Type type,
                                            int64_t batch) {
  std::vector<analysis::LibraryStep> steps;
  for (const Sweep& sweep : sweeps) {
    for (int64_t first = 0; first < sweep.depth && sweep.columns > 0; first += kPanelColumns)
      add_panel(steps, sweep, first, type, batch);
  }
  return steps;
}

}  // namespace warpglass::api
