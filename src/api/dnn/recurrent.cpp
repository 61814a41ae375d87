#include "api/dnn/recurrent.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "api/blas/host_blas.h"
#include "api/random/engines.h"

namespace warpglass::api::dnn {
namespace {

using Values = std::vector<double>;
using Cell = Network::Cell;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// A matrix with a row for each result, and perhaps a bias.
struct Linear {
  const Values& weights;
  int64_t start;
  int64_t results;
  int64_t width;
  int64_t bias = -1;

  Values apply(const Values& x) const {
    const auto rows = static_cast<int64_t>(x.size()) / width;
    Values y(rows * results);
    for (size_t i = 0; bias >= 0 && i < y.size(); ++i) y[i] = weights[bias + i % results];
    multiply_add<double>(results, rows, width, 1, {&weights[start], width, true}, {x.data(), width},
                         y.data(), results);
    return y;
  }

  Values differentiate(const Values& x, const Values& dy, Values& by_weight) const {
    const auto rows = static_cast<int64_t>(x.size()) / width;
    for (size_t i = 0; bias >= 0 && i < dy.size(); ++i) by_weight[bias + i % results] += dy[i];
    multiply_add<double>(width, results, rows, 1, {x.data(), width}, {dy.data(), results, true},
                         &by_weight[start], width);
    Values dx(x.size());
    multiply_add<double>(width, rows, results, 1, {&weights[start], width}, {dy.data(), results},
                         dx.data(), width);
    return dx;
  }
};

/// What one time step was given and made.
struct Step {
  int64_t time;
  Values hidden;
  Values cells;
  Values recurrent;  ///< The product of the hidden state.
  Values gates;
  Values unprojected;
};

/// One direction of one layer.
class Sweep {
 public:
  Sweep(const Pass& pass, int64_t index) : Sweep(pass, index, pass.network.layout()[index]) {}

  /// Fills its part of `y`, and takes its parts of the states from their first values to their
  /// last.
  void forward(const Values& x, Values& y, Signals& states) {
    x_ = x;
    const Values driven = input_.apply(x);
    Values hidden = part_of(states.hidden, network_.outputs);
    Values cells = part_of(states.cells, network_.hidden);
    for (int64_t count = 0; count < pass_.longest; ++count) {
      const int64_t time = direction_ == 0 ? count : pass_.longest - 1 - count;
      const auto first = driven.begin() + time * members_ * input_.results;
      Step& step = steps_.emplace_back(Step{time, hidden, cells, recurrent_.apply(hidden),
                                            Values(first, first + members_ * input_.results),
                                            Values(cells.size())});
      for_each_active(time, network_.hidden, [&](int64_t member, int64_t unit, int64_t i) {
        activate(step, member, unit, cells[i]);
      });
      const Values made =
          network_.projects() ? projection_.apply(step.unprojected) : step.unprojected;
      for_each_active(time, network_.outputs, [&](int64_t member, int64_t unit, int64_t i) {
        y[place_in_output(time, member, unit)] = hidden[i] = made[i];
      });
    }
    std::ranges::copy(hidden, states.hidden.begin() + index_ * std::ssize(hidden));
    std::ranges::copy(cells, states.cells.begin() + index_ * std::ssize(cells));
  }

  /// The same backwards, for gradients. Returns those of `x`.
  Values backward(const Values& dy, Signals& states, Values& by_weight) const {
    Values by_hidden = part_of(states.hidden, network_.outputs);
    Values by_cell = part_of(states.cells, network_.hidden);
    Values by_driven(pass_.longest * members_ * input_.results);
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      Values by_made(by_hidden.size());
      for_each_active(step->time, network_.outputs, [&](int64_t member, int64_t unit, int64_t i) {
        by_made[i] = std::exchange(by_hidden[i], 0) + dy[place_in_output(step->time, member, unit)];
      });
      if (network_.projects())
        by_made = projection_.differentiate(step->unprojected, by_made, by_weight);
      Values by_recurrent(step->recurrent.size());
      for_each_active(step->time, network_.hidden, [&](int64_t member, int64_t unit, int64_t i) {
        const int64_t first = member * input_.results + unit;
        double& carried = network_.cell == Cell::Gru ? by_hidden[i] : by_cell[i];
        differentiate(*step, first, i, by_made[i], carried,
                      &by_driven[step->time * members_ * input_.results + first],
                      &by_recurrent[first]);
      });
      std::ranges::transform(recurrent_.differentiate(step->hidden, by_recurrent, by_weight),
                             by_hidden, by_hidden.begin(), std::plus());
    }
    std::ranges::copy(by_hidden, states.hidden.begin() + index_ * std::ssize(by_hidden));
    std::ranges::copy(by_cell, states.cells.begin() + index_ * std::ssize(by_cell));
    return input_.differentiate(x_, by_driven, by_weight);
  }

 private:
  Sweep(const Pass& pass, int64_t index, const Network::Weights& at)
      : pass_(pass),
        network_(pass.network),
        index_(index),
        direction_(index % network_.directions),
        members_(std::ssize(pass.lengths)),
        input_{pass.weights, at.input, network_.gates() * network_.hidden, at.width,
               network_.has_input_bias ? at.input_bias : -1},
        recurrent_{pass.weights, at.recurrent, input_.results, network_.outputs,
                   network_.has_recurrent_bias ? at.recurrent_bias : -1},
        projection_{pass.weights, at.projection, network_.outputs, network_.hidden} {}

  Values part_of(const Values& states, int64_t width) const {
    return {states.begin() + index_ * members_ * width,
            states.begin() + (index_ + 1) * members_ * width};
  }

  int64_t place_in_output(int64_t time, int64_t member, int64_t unit) const {
    return ((time * members_ + member) * network_.directions + direction_) * network_.outputs +
           unit;
  }

  void for_each_active(
      int64_t time, int64_t width,
      const std::function<void(int64_t member, int64_t unit, int64_t element)>& visit) const {
    for (int64_t member = 0; member < members_; ++member) {
      for (int64_t unit = 0; unit < width && time < pass_.lengths[member]; ++unit)
        visit(member, unit, member * width + unit);
    }
  }

  /// An LSTM's gates are input, forget, new and output; a GRU's are reset, update and new.
  void activate(Step& step, int64_t member, int64_t unit, double& cell) const {
    const int64_t h = network_.hidden;
    double* gate = &step.gates[member * input_.results + unit];
    const double* recurrent = &step.recurrent[member * input_.results + unit];
    double& made = step.unprojected[member * h + unit];
    switch (network_.cell) {
      case Cell::Relu: made = std::max(gate[0] + recurrent[0], 0.0); break;
      case Cell::Tanh: made = std::tanh(gate[0] + recurrent[0]); break;
      case Cell::Lstm:
        for (const int64_t k : {int64_t{0}, h, 3 * h}) gate[k] = sigmoid(gate[k] + recurrent[k]);
        gate[2 * h] = std::tanh(gate[2 * h] + recurrent[2 * h]);
        cell = gate[h] * cell + gate[0] * gate[2 * h];
        made = gate[3 * h] * std::tanh(cell);
        break;
      case Cell::Gru:
        for (const int64_t k : {int64_t{0}, h}) gate[k] = sigmoid(gate[k] + recurrent[k]);
        gate[2 * h] = std::tanh(gate[2 * h] + gate[0] * recurrent[2 * h]);
        made = (1 - gate[h]) * gate[2 * h] + gate[h] * step.hidden[member * h + unit];
    }
  }

  /// `carried` is the gradient of the state that passes to the next step with no product.
  void differentiate(const Step& step, int64_t first, int64_t element, double by_made,
                     double& carried, double* by_driven, double* by_recurrent) const {
    const int64_t h = network_.hidden;
    const double* gate = &step.gates[first];
    const double made = step.unprojected[element];
    const auto slope = [&](int64_t k) { return gate[k] * (1 - gate[k]); };
    switch (network_.cell) {
      case Cell::Relu: by_driven[0] = made > 0 ? by_made : 0; break;
      case Cell::Tanh: by_driven[0] = by_made * (1 - made * made); break;
      case Cell::Lstm: {
        const double squashed = std::tanh(gate[h] * step.cells[element] + gate[0] * gate[2 * h]);
        carried += by_made * gate[3 * h] * (1 - squashed * squashed);
        by_driven[0] = carried * gate[2 * h] * slope(0);
        by_driven[h] = carried * step.cells[element] * slope(h);
        by_driven[2 * h] = carried * gate[0] * (1 - gate[2 * h] * gate[2 * h]);
        by_driven[3 * h] = by_made * squashed * slope(3 * h);
        carried *= gate[h];
        break;
      }
      case Cell::Gru:
        by_driven[2 * h] = by_made * (1 - gate[h]) * (1 - gate[2 * h] * gate[2 * h]);
        by_driven[h] = by_made * (step.hidden[element] - gate[2 * h]) * slope(h);
        by_driven[0] = by_driven[2 * h] * step.recurrent[first + 2 * h] * slope(0);
        carried = by_made * gate[h];
    }
    for (int64_t k = 0; k < input_.results; k += h) by_recurrent[k] = by_driven[k];
    if (network_.cell == Cell::Gru) by_recurrent[2 * h] *= gate[0];
  }

  const Pass& pass_;
  const Network& network_;
  int64_t index_;
  int64_t direction_;
  int64_t members_;
  Linear input_;
  Linear recurrent_;
  Linear projection_;
  Values x_;
  std::vector<Step> steps_;
};

/// Between layers. It does the same to the values and to their gradients.
void drop_out(const Pass& pass, int64_t layer, Values& values) {
  const double share = pass.network.dropout;
  for (size_t i = 0; layer > 0 && share > 0 && i < values.size(); ++i)
    values[i] =
        random::philox(pass.seed, layer, i)[0] * 0x1p-32 < share ? 0 : values[i] / (1 - share);
}

Signals run_forward(const Pass& pass, Signals signals, std::vector<Sweep>& sweeps) {
  const Network& network = pass.network;
  for (int64_t layer = 0; layer < network.layers; ++layer) {
    drop_out(pass, layer, signals.sequence);
    Values y(pass.longest * pass.lengths.size() * network.directions * network.outputs);
    for (int64_t i = 0; i < network.directions; ++i)
      sweeps.emplace_back(pass, layer * network.directions + i)
          .forward(signals.sequence, y, signals);
    signals.sequence = std::move(y);
  }
  return signals;
}

}  // namespace

std::vector<Network::Weights> Network::layout() const {
  std::vector<Weights> all(layers * directions);
  int64_t next = 0;
  const auto take = [&](int64_t count) { return std::exchange(next, next + count); };
  for (int64_t index = 0; Weights & weights : all) {
    weights.width = index++ < directions ? inputs : directions * outputs;
    weights.input = take(gates() * hidden * weights.width);
    weights.recurrent = take(gates() * hidden * outputs);
    weights.projection = take(projects() ? outputs * hidden : 0);
  }
  for (Weights& weights : all) {
    weights.input_bias = take(has_input_bias ? gates() * hidden : 0);
    weights.recurrent_bias = take(has_recurrent_bias ? gates() * hidden : 0);
  }
  return all;
}

int64_t Network::weight_count() const {
  return layout().back().recurrent_bias + (has_recurrent_bias ? gates() * hidden : 0);
}

Signals Pass::forward(const Signals& input) const {
  std::vector<Sweep> sweeps;
  return run_forward(*this, input, sweeps);
}

Signals Pass::backward(const Signals& input, const Signals& by_output, Values& by_weight) const {
  std::vector<Sweep> sweeps;
  run_forward(*this, input, sweeps);
  Signals gradients = by_output;
  for (int64_t layer = network.layers - 1; layer >= 0; --layer) {
    Values dx =
        sweeps[layer * network.directions].backward(gradients.sequence, gradients, by_weight);
    if (network.directions == 2)
      std::ranges::transform(
          sweeps[layer * 2 + 1].backward(gradients.sequence, gradients, by_weight), dx, dx.begin(),
          std::plus());
    drop_out(*this, layer, dx);
    gradients.sequence = std::move(dx);
  }
  return gradients;
}

}  // namespace warpglass::api::dnn
