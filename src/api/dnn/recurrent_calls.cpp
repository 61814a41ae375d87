// cuDNN's recurrent networks. The reserve space holds the dropout's seed, a copy of the input, from
// which the backward pass works everything out again, and then the weights' gradients.

#include <algorithm>

#include "api/blas/host_blas.h"
#include "api/blas/product.h"
#include "api/dnn/descriptors.h"
#include "api/dnn/recurrent.h"
#include "api/entry/binding.h"

namespace warpglass::api::dnn {
namespace {

using Values = std::vector<double>;

struct Dropout {
  float share = 0;
  Address state = 0;  ///< Holds the next seed.
};

struct Settings {
  Network network;
  Type type = CUDA_R_32F;
  Address dropout_state = 0;
  bool allows_tf32 = false;
};

/// How a batch of sequences is stored.
struct Sequences {
  enum class Layout { ByTime, Packed, ByMember };

  Layout layout = Layout::ByTime;
  Type type = CUDA_R_32F;
  int64_t longest = 0;
  int64_t width = 0;
  std::vector<int64_t> lengths;
  double padding = 0;

  int64_t padded_size() const { return longest * std::ssize(lengths) * width; }

  /// Calls `visit(padded, stored)` with the places of each vector that is not padding.
  int64_t for_each(auto visit) const {
    int64_t packed = 0;
    for (int64_t time = 0, padded = 0; time < longest; ++time) {
      for (int64_t member = 0; member < std::ssize(lengths); ++member, ++padded) {
        if (time >= lengths[member]) continue;
        visit(padded * width, (layout == Layout::ByTime   ? padded
                               : layout == Layout::Packed ? packed
                                                          : member * longest + time) *
                                  width);
        ++packed;
      }
    }
    return packed;
  }

  Matrix at(Address address) const {
    require(address != 0 && !lengths.empty());
    const int64_t used = for_each([](int64_t, int64_t) {}) * width;
    const Matrix all =
        Matrix::vector(address, type, layout == Layout::Packed ? used : padded_size());
    return all.rows != used ? all.in_part() : all;
  }

  Values read(const Matrix& place) const {
    const Values stored = place.read<double>();
    Values values(padded_size());
    for_each([&](int64_t padded, int64_t at) { std::copy_n(&stored[at], width, &values[padded]); });
    return values;
  }

  void write(const Matrix& place, const Values& values) const {
    Values stored(place.rows, padding);
    for_each([&](int64_t padded, int64_t at) { std::copy_n(&values[padded], width, &stored[at]); });
    place.write(stored.data());
  }
};

/// The tensors of one job. States may be absent.
struct Job {
  Settings settings;
  Sequences inputs;
  Sequences outputs;

  Job(Settings* given, Sequences* x, Sequences* y)
      : settings(object_of(given)), inputs(object_of(x)), outputs(object_of(y)) {
    const Network& network = settings.network;
    require(network.layers > 0 && inputs.width == network.inputs &&
            inputs.lengths == outputs.lengths && inputs.longest == outputs.longest &&
            (x == y || outputs.width == network.directions * network.outputs));
  }

  int64_t state_count() const {
    return settings.network.layers * settings.network.directions * std::ssize(inputs.lengths);
  }
  Matrix hidden(Address address) const {
    return Matrix::vector(address, settings.type,
                          address != 0 ? state_count() * settings.network.outputs : 0);
  }
  Matrix cells(Address address) const {
    const bool exists = address != 0 && settings.network.cell == Network::Cell::Lstm;
    return Matrix::vector(address, settings.type,
                          exists ? state_count() * settings.network.hidden : 0);
  }
  Matrix weights(Address address) const {
    return Matrix::vector(address, settings.type, settings.network.weight_count());
  }

  Matrix kept_seed(Address reserve) const { return Matrix::vector(reserve, CUDA_R_64I, 1); }
  Matrix kept_input(Address reserve) const {
    return Matrix::vector(reserve + sizeof(int64_t), wide_type(settings.type),
                          inputs.padded_size());
  }
  Matrix kept_gradients(Address reserve) const {
    Matrix gradients = kept_input(reserve).batched(inputs.padded_size()).member(1);
    gradients.rows = settings.network.weight_count();
    return gradients;
  }
  size_t reserve_bytes() const {
    return kept_gradients(0).batched(settings.network.weight_count()).member(1).address;
  }

  Signals signals(Values sequence, const Matrix& hidden, const Matrix& cells) const {
    Signals all{std::move(sequence), hidden.read<double>(), cells.read<double>()};
    all.hidden.resize(state_count() * settings.network.outputs);
    all.cells.resize(state_count() * settings.network.hidden);
    return all;
  }

  Pass pass(const Matrix& weights, int64_t seed) const {
    return {settings.network, inputs.lengths, inputs.longest, weights.read<double>(),
            static_cast<uint64_t>(seed)};
  }

  /// Each direction of each layer takes a product of the whole sequence, and then a product and a
  /// pass over the gates for each time step. For the weights, both products are of the whole.
  LibraryWork work(std::vector<Matrix> reads, std::vector<Matrix> writes,
                   bool is_for_weights = false) const {
    const Network& network = settings.network;
    const int64_t members = std::ssize(inputs.lengths);
    const int64_t gates = network.gates() * network.hidden;
    LibraryWork work{.reads = std::move(reads),
                     .writes = std::move(writes),
                     .shape = fmt::format("{} steps={} batch={} hidden={} layers={}",
                                          name_of_type(settings.type), inputs.longest, members,
                                          network.hidden, network.layers)};
    const auto add_product = [&](int64_t m, int64_t n, int64_t k) {
      analysis::MatrixProduct product = plain_product(settings.type, m, n, k);
      product.precision = precision_of(settings.type, settings.allows_tf32 && has_tf32());
      work.steps.emplace_back(product);
    };
    for (const Network::Weights& sweep : network.layout()) {
      if (is_for_weights) {
        for (const int64_t width : {sweep.width, network.outputs})
          add_product(gates, width, members * inputs.longest);
        continue;
      }
      add_product(gates, members * inputs.longest, sweep.width);
      for (int64_t time = 0; time < inputs.longest; ++time) {
        add_product(gates, members, network.outputs);
        work.steps.emplace_back(
            analysis::MemoryPass{Bytes(3 * gates * members * bytes_of(settings.type))});
        if (network.projects()) add_product(network.outputs, members, network.hidden);
      }
    }
    return work;
  }
};

void restore_dropout(Dropout* dropout, Unused, float share, Address state) {
  require(share >= 0 && share <= 1);
  object_of(dropout) = {share, state};
}

void set_dropout(Dropout* dropout, Handle* handle, float share, Address state, size_t /*bytes*/,
                 int64_t seed) {
  restore_dropout(dropout, handle, share, state);
  if (state == 0) return;
  const Matrix place = Matrix::vector(state, CUDA_R_64I, 1);
  enqueue_library_work(stream_in(handle), {{}, {place}}, [=] { place.write(&seed); });
}

void set(Settings* settings, int /*algorithm*/, unsigned cell, unsigned bias, unsigned direction,
         int input_mode, int data_type, int /*precision*/, int math, int inputs, int hidden,
         int outputs, int layers, Dropout* dropout) {
  constexpr int kFmaMath = 3;
  constexpr unsigned kInputBias = 1;
  constexpr unsigned kBothBiases = 2;
  require(cell <= 3 && bias <= 3 && direction <= 1 &&
          std::min({inputs, hidden, outputs, layers}) > 0 && outputs <= hidden);
  if (input_mode != 0) fail_lacking("inputs that skip the first matrix");
  const Dropout dropped = dropout != nullptr ? object_of(dropout) : Dropout();
  object_of(settings) = {
      {static_cast<Network::Cell>(cell), inputs, hidden, outputs, layers, direction + 1,
       bias == kInputBias || bias == kBothBiases, bias >= kBothBiases, dropped.share},
      type_from(data_type),
      dropped.state,
      math != kFmaMath};
  allow(!settings->network.projects() || settings->network.cell == Network::Cell::Lstm);
}

void set_sequences(Sequences* sequences, int data_type, unsigned layout, int longest, int members,
                   int width, const int* lengths, const void* padding) {
  require(layout <= 2 && std::min({longest, members, width}) > 0);
  require(std::all_of(&at(lengths), lengths + members,
                      [&](int length) { return length >= 0 && length <= longest; }));
  const Type type = type_from(data_type);
  object_of(sequences) = {static_cast<Sequences::Layout>(layout),
                          type,
                          longest,
                          width,
                          {lengths, lengths + members},
                          padding != nullptr ? Scalar(padding, type, false).value() : 0};
}

void get_weight_bytes(Unused, Settings* settings, size_t* bytes) {
  require(object_of(settings).network.layers > 0);
  at(bytes) = settings->network.weight_count() * bytes_of(settings->type);
}

void get_space(Unused, Settings* settings, int is_training, Sequences* x, size_t* work_bytes,
               size_t* reserve_bytes) {
  set_if_wanted(work_bytes, 0);
  set_if_wanted(reserve_bytes, is_training != 0 ? Job(settings, x, x).reserve_bytes() : 0);
}

/// The input's matrices are numbered first, then the hidden state's, then the projection.
void get_weights(Unused, Settings* settings, int layer, size_t /*bytes*/, Address weights,
                 int number, Tensor* matrix, Address* matrix_at, Tensor* bias, Address* bias_at) {
  const Network& network = object_of(settings).network;
  const int64_t gates = network.gates();
  require(layer >= 0 && layer < network.layers * network.directions && number >= 0 &&
          number <= 2 * gates);
  const auto give = [&](Tensor* layout, Address* address, bool exists, int64_t start, int64_t rows,
                        int64_t columns) {
    if (layout != nullptr)
      object_of(layout) = exists ? Tensor::packed(0, settings->type, {1, rows, columns}) : Tensor();
    set_if_wanted(address, exists ? weights + (start + number % gates * rows * columns) *
                                                  bytes_of(settings->type)
                                  : 0);
  };
  const Network::Weights at = network.layout()[layer];
  if (number == 2 * gates) {
    give(matrix, matrix_at, network.projects(), at.projection, network.outputs, network.hidden);
    give(bias, bias_at, false, 0, 0, 0);
  } else if (number < gates) {
    give(matrix, matrix_at, true, at.input, network.hidden, at.width);
    give(bias, bias_at, network.has_input_bias, at.input_bias, network.hidden, 1);
  } else {
    give(matrix, matrix_at, true, at.recurrent, network.hidden, network.outputs);
    give(bias, bias_at, network.has_recurrent_bias, at.recurrent_bias, network.hidden, 1);
  }
}

void forward(Handle* handle, Settings* settings, int is_training, Unused, Sequences* x_layout,
             Address x_at, Sequences* y_layout, Address y_at, Unused, Address hx, Address hy,
             Unused, Address cx, Address cy, size_t, Address weights, size_t, Unused,
             size_t reserve_bytes, Address reserve) {
  Job job(settings, x_layout, y_layout);
  if (is_training == 0 || settings->dropout_state == 0) job.settings.network.dropout = 0;
  require(is_training == 0 || reserve_bytes >= job.reserve_bytes());
  const Matrix x = job.inputs.at(x_at);
  const Matrix y = job.outputs.at(y_at);
  const Matrix state =
      Matrix::vector(settings->dropout_state, CUDA_R_64I, job.settings.network.dropout > 0 ? 1 : 0);
  const Matrix kept_seed = is_training != 0 ? job.kept_seed(reserve) : Matrix();
  const Matrix kept_input = is_training != 0 ? job.kept_input(reserve) : Matrix();
  const LibraryWork work =
      job.work({x, job.hidden(hx), job.cells(cx), job.weights(weights), state},
               {y, job.hidden(hy), job.cells(cy), state, kept_seed, kept_input});
  enqueue_library_work(stream_in(handle), work, [=] {
    const int64_t seed =
        state.is_empty() ? 0 : static_cast<int64_t>(state.read<int64_t>().front() + uint64_t{1});
    const Signals input = job.signals(job.inputs.read(x), job.hidden(hx), job.cells(cx));
    const Signals output = job.pass(job.weights(weights), seed).forward(input);
    job.outputs.write(y, output.sequence);
    job.hidden(hy).write(output.hidden.data());
    job.cells(cy).write(output.cells.data());
    state.write(&seed);
    kept_seed.write(&seed);
    kept_input.write(input.sequence.data());
  });
}

void backward(Handle* handle, Settings* settings, Unused, Sequences* y_layout, Unused,
              Address dy_at, Sequences* x_layout, Address dx_at, Unused, Address hx, Address dhy,
              Address dhx, Unused, Address cx, Address dcy, Address dcx, size_t, Address weights,
              size_t, Unused, size_t reserve_bytes, Address reserve) {
  Job job(settings, x_layout, y_layout);
  if (settings->dropout_state == 0) job.settings.network.dropout = 0;
  require(reserve_bytes >= job.reserve_bytes());
  const Matrix dy = job.outputs.at(dy_at);
  const Matrix dx = job.inputs.at(dx_at);
  const LibraryWork work =
      job.work({dy, job.hidden(hx), job.cells(cx), job.hidden(dhy), job.cells(dcy),
                job.weights(weights), job.kept_seed(reserve), job.kept_input(reserve)},
               {dx, job.hidden(dhx), job.cells(dcx), job.kept_gradients(reserve)});
  enqueue_library_work(stream_in(handle), work, [=] {
    Values by_weight(job.settings.network.weight_count());
    const Signals gradients =
        job.pass(job.weights(weights), job.kept_seed(reserve).read<int64_t>().front())
            .backward(
                job.signals(job.kept_input(reserve).read<double>(), job.hidden(hx), job.cells(cx)),
                job.signals(job.outputs.read(dy), job.hidden(dhy), job.cells(dcy)), by_weight);
    job.inputs.write(dx, gradients.sequence);
    job.hidden(dhx).write(gradients.hidden.data());
    job.cells(dcx).write(gradients.cells.data());
    job.kept_gradients(reserve).write(by_weight.data());
  });
}

void add_weight_gradients(Handle* handle, Settings* settings, int mode, Unused, Sequences* x_layout,
                          Unused, Unused, Unused, Sequences* y_layout, Unused, size_t,
                          Address gradients, size_t, Unused, size_t reserve_bytes,
                          Address reserve) {
  const Job job(settings, x_layout, y_layout);
  allow(mode == 0);
  require(reserve_bytes >= job.reserve_bytes());
  const Matrix kept = job.kept_gradients(reserve);
  const Tensor sums = Tensor::packed(gradients, settings->type, {kept.rows});
  enqueue_library_work(stream_in(handle),
                       job.work({kept, job.weights(gradients)}, {job.weights(gradients)}, true),
                       [=] { sums.write(kept.read<double>(), 1, 1); });
}

const Bindings kBindings{
    bind<create_object<Dropout>, Needs::Nothing>("cudnnCreateDropoutDescriptor"),
    bind<destroy_object<Dropout>, Needs::Nothing>("cudnnDestroyDropoutDescriptor"),
    bind<answer<1, sizeof(int64_t)>>("cudnnDropoutGetStatesSize"),
    bind<set_dropout>("cudnnSetDropoutDescriptor"),
    bind<restore_dropout>("cudnnRestoreDropoutDescriptor"),
    bind<create_object<Settings>, Needs::Nothing>("cudnnCreateRNNDescriptor"),
    bind<destroy_object<Settings>, Needs::Nothing>("cudnnDestroyRNNDescriptor"),
    bind<set, Needs::Nothing>("cudnnSetRNNDescriptor_v8"),
    bind<create_object<Sequences>, Needs::Nothing>("cudnnCreateRNNDataDescriptor"),
    bind<destroy_object<Sequences>, Needs::Nothing>("cudnnDestroyRNNDataDescriptor"),
    bind<set_sequences, Needs::Nothing>("cudnnSetRNNDataDescriptor"),
    bind<get_weight_bytes>("cudnnGetRNNWeightSpaceSize"),
    bind<get_space>("cudnnGetRNNTempSpaceSizes"),
    bind<get_weights>("cudnnGetRNNWeightParams"),
    bind<forward>("cudnnRNNForward"),
    bind<backward>("cudnnRNNBackwardData_v8"),
    bind<add_weight_gradients>("cudnnRNNBackwardWeights_v8"),
};

}  // namespace
}  // namespace warpglass::api::dnn
