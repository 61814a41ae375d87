#pragma once

#include <cstdint>
#include <vector>

// Recurrent networks on the host. Sequences are stored by time, then member, then feature, and
// padded to the longest. States are stored by layer and direction, then member, then feature.

namespace warpglass::api::dnn {

struct Network {
  enum class Cell { Relu, Tanh, Lstm, Gru };

  /// Where the weights of one direction of one layer start. Each matrix has a row for each result.
  struct Weights {
    int64_t width;  ///< Of its input.
    int64_t input;
    int64_t recurrent;
    int64_t projection;
    int64_t input_bias;
    int64_t recurrent_bias;
  };

  Cell cell = Cell::Relu;
  int64_t inputs = 0;
  int64_t hidden = 0;
  int64_t outputs = 0;  ///< Of one direction; fewer than `hidden` if there is a projection.
  int64_t layers = 0;
  int64_t directions = 1;
  bool has_input_bias = true;
  bool has_recurrent_bias = true;
  double dropout = 0;

  int64_t gates() const { return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1; }
  bool projects() const { return outputs != hidden; }
  /// All the matrices come first, and then all the biases.
  std::vector<Weights> layout() const;
  int64_t weight_count() const;
};

/// What goes into a network or comes out, or else the gradients of those.
struct Signals {
  std::vector<double> sequence;
  std::vector<double> hidden;
  std::vector<double> cells;
};

struct Pass {
  Network network;
  std::vector<int64_t> lengths;
  int64_t longest = 0;
  std::vector<double> weights;
  uint64_t seed = 0;  ///< Of the dropout.

  Signals forward(const Signals& input) const;
  /// The gradients of the input, from those of the output. Adds the weights' to `by_weight`.
  Signals backward(const Signals& input, const Signals& by_output,
                   std::vector<double>& by_weight) const;
};

}  // namespace warpglass::api::dnn
