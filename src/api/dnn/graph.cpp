// Runs a graph of cuDNN's that is a convolution and then any number of pointwise operations.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "api/dnn/backend.h"
#include "api/dnn/convolution.h"

namespace warpglass::api::dnn {
namespace {

using Direction = Convolution::Direction;

// The numbers are cudnn_graph.h's.
enum Kind : uint8_t { Forward = 10, FilterGradient = 11, DataGradient = 12, Pointwise = 13 };
enum Name : uint16_t {
  PointwiseMode = 0,
  ReluLowest = 3,
  ReluHighest = 4,
  ReluSlope = 5,
  EluAlpha = 6,
  SwishBeta = 8,
  Mode = 101,
  Dilations = 102,
  Strides = 103,
  PaddingAfter = 104,
  PaddingBefore = 105,
  PointwiseSettings = 750,
  PointwiseX = 751,
  PointwiseB = 752,
  PointwiseY = 753,
  PointwiseAlpha1 = 754,
  PointwiseAlpha2 = 755,
  Operations = 801,
  DataType = 901,
  Sizes = 902,
  Steps = 903,
  VectorLength = 904,
  Id = 906,
  IsVirtual = 907,
  IsByValue = 908,
};

/// The attributes of one kind of convolution. Beta and its settings follow alpha.
struct Names {
  Direction direction;
  const char* function;
  int alpha;
  int x;
  int w;
  int y;

  int result() const {
    return direction == Direction::Forward ? y : direction == Direction::DataGradient ? x : w;
  }
};

Names names_for(const Node& operation) {
  switch (operation.kind) {
    case Forward: return {Direction::Forward, "cudnnConvolutionForward", 700, 704, 703, 705};
    case DataGradient:
      return {Direction::DataGradient, "cudnnConvolutionBackwardData", 706, 710, 709, 711};
    case FilterGradient:
      return {Direction::FilterGradient, "cudnnConvolutionBackwardFilter", 712, 716, 715, 717};
    default: fail_lacking("a graph that does not start with a convolution, such as attention's");
  }
}

using Function = std::function<double(double x, double b)>;

Function function_of(const Node& settings) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  switch (const auto mode = static_cast<int>(settings.number(PointwiseMode, 0))) {
    case 0: return std::plus();
    case 1: return std::multiplies();
    case 2: return [](double x, double b) { return std::min(x, b); };
    case 3: return [](double x, double b) { return std::max(x, b); };
    case 9: return std::minus();
    case 21: return [](double x, double) { return x; };
    case 100:
      return [lowest = settings.number(ReluLowest, 0),
              highest = settings.number(ReluHighest, HUGE_VAL),
              slope = settings.number(ReluSlope, 0)](double x, double) {
        return x < lowest ? lowest + (slope != 0 ? slope * (x - lowest) : 0) : std::min(x, highest);
      };
    case 101: return [](double x, double) { return std::tanh(x); };
    case 102: return [=](double x, double) { return sigmoid(x); };
    case 103:
      return [alpha = settings.number(EluAlpha, 1)](double x, double) {
        return x > 0 ? x : alpha * std::expm1(x);
      };
    case 104: return [](double x, double) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; };
    case 106:
      return [=, beta = settings.number(SwishBeta, 1)](double x, double) {
        return x * sigmoid(beta * x);
      };
    default: fail_lacking(fmt::format("the pointwise mode {}", mode));
  }
}

/// One step after the convolution, on the latest result and perhaps another tensor.
struct Step {
  Function function;
  Tensor other;
  bool is_other_first;
  double alpha1;
  double alpha2;
  Tensor result;  ///< None if it is virtual.
};

struct Chain {
  Convolution convolution;
  Output output;  ///< The convolution's own, unless it is virtual.
  std::vector<Step> steps;
  const char* function;

  template <class Number>
  void run() const {
    std::vector<Number> values = convolution.compute<Number>();
    if (steps.empty()) return output.write(std::move(values));
    for (Number& value : values) value *= output.alpha;
    output.tensor.write(values);
    for (const Step& step : steps) {
      const bool reads_other = step.alpha2 != 0 || step.is_other_first;
      const auto others = reads_other ? step.other.read<Number>() : std::vector<Number>();
      for (size_t i = 0; i < values.size(); ++i) {
        std::pair<double, double> given(values[i], others.empty() ? 0 : others[i]);
        if (step.is_other_first) std::swap(given.first, given.second);
        values[i] = step.function(given.first * step.alpha1, given.second * step.alpha2);
      }
      step.result.write(values);
    }
  }
};

/// With no `addresses`, it only checks the graph.
Chain chain_of(const Node& graph, bool allows_tf32, const std::map<int64_t, Address>* addresses) {
  const auto id_of = [](const Node& tensor) { return tensor.list<int64_t>(Id).at(0); };
  const auto is_virtual = [](const Node& tensor) { return tensor.number(IsVirtual, 0) != 0; };
  const auto tensor_of = [&](const Node& node) {
    if (node.number(IsByValue, 0) != 0 || node.number(VectorLength, 1) != 1)
      fail_lacking("tensors by value or of vectors");
    Tensor tensor{0, type_from(static_cast<int>(node.number(DataType, 0))),
                  node.list<int64_t>(Sizes), node.list<int64_t>(Steps)};
    require(!tensor.sizes.empty() && tensor.sizes.size() == tensor.steps.size() &&
            std::ranges::min(tensor.sizes) > 0);
    if (addresses == nullptr || is_virtual(node)) return tensor;
    require(addresses->contains(id_of(node)) && addresses->at(id_of(node)) != 0);
    return tensor.at(addresses->at(id_of(node)));
  };
  const auto stored = [&](const Node& node) {
    return is_virtual(node) ? Tensor() : tensor_of(node);
  };

  std::vector<Node> operations = graph.needed(Operations).nodes;
  require(!operations.empty());
  std::ranges::stable_partition(operations,
                                [](const Node& node) { return node.kind != Pointwise; });
  const Node first = operations.front();
  operations.erase(operations.begin());
  const Names names = names_for(first);
  const Node& settings = first.node(names.alpha + 2);
  const Window window{settings.list<int64_t>(PaddingBefore), settings.list<int64_t>(PaddingAfter),
                      settings.list<int64_t>(Strides), settings.list<int64_t>(Dilations),
                      settings.number(Mode, 1) == 0};
  Chain chain{{names.direction, window, tensor_of(first.node(names.x)),
               tensor_of(first.node(names.w)), tensor_of(first.node(names.y)), allows_tf32},
              {stored(first.node(names.result())), first.number(names.alpha, 1),
               first.number(names.alpha + 1, 0)},
              {},
              names.function};
  chain.convolution.check();
  if (!operations.empty() && chain.output.beta != 0)
    fail_lacking("a beta in the middle of a graph");

  for (int64_t latest = id_of(first.node(names.result())); !operations.empty();) {
    const auto takes = [&](const Node& node, int name) {
      return node.attributes.contains(name) && id_of(node.node(name)) == latest;
    };
    const auto next = std::ranges::find_if(operations, [&](const Node& node) {
      return takes(node, PointwiseX) || takes(node, PointwiseB);
    });
    if (next == operations.end())
      fail_lacking("a graph that is not a chain of pointwise operations after a convolution");
    const bool is_other_first = !takes(*next, PointwiseX);
    Tensor other;
    if (const int name = is_other_first ? PointwiseX : PointwiseB;
        next->attributes.contains(name)) {
      if (is_virtual(next->node(name))) fail_lacking("a graph whose operations join two results");
      other = broadcast(tensor_of(next->node(name)), chain.convolution.result().sizes);
    }
    require(tensor_of(next->node(PointwiseY)).sizes == chain.convolution.result().sizes);
    chain.steps.push_back({function_of(next->node(PointwiseSettings)), other, is_other_first,
                           next->number(PointwiseAlpha1, 1), next->number(PointwiseAlpha2, 1),
                           stored(next->node(PointwiseY))});
    latest = id_of(next->node(PointwiseY));
    operations.erase(next);
  }
  return chain;
}

}  // namespace

void check_graph(const Node& graph) { chain_of(graph, false, nullptr); }

bool multiplies_floats(const Node& graph) {
  return chain_of(graph, false, nullptr).convolution.x.type == CUDA_R_32F;
}

void enqueue_graph(Stream& stream, const Node& graph, bool allows_tf32,
                   const std::map<int64_t, Address>& addresses) {
  const Chain chain = chain_of(graph, allows_tf32, &addresses);
  LibraryWork work = work_on(chain.convolution.operands(), {chain.output.tensor});
  chain.output.if_read().add_to(work.reads);
  for (const Step& step : chain.steps) {
    if (step.alpha2 != 0 || step.is_other_first) step.other.add_to(work.reads);
    step.result.add_to(work.writes);
  }
  chain.convolution.describe(work);
  // Every graph is run by one function, whose name would tell nothing.
  work.name = chain.function;
  enqueue_library_work(stream, work, [chain] {
    chain.convolution.x.type == CUDA_R_64F ? chain.run<double>() : chain.run<float>();
  });
}

}  // namespace warpglass::api::dnn
