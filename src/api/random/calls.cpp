// cuRAND's host API, with the sequences of its default ordering.

#include <cmath>
#include <cstring>
#include <numbers>

#include "api/blas/matrix.h"
#include "api/entry/binding.h"
#include "api/entry/handles.h"
#include "api/random/engines.h"
#include "support/among.h"

namespace warpglass::api::random {
namespace {

constexpr int kLengthNotMultiple = 105;
constexpr uint64_t kXorwowThreads = 4096;
constexpr uint64_t kPhiloxThreads = 65536;

enum class Shape { Bits, Uniform, Normal, LogNormal };

struct Request {
  Shape shape;
  bool is_double;
  double mean = 0;
  double deviation = 1;

  /// The numbers that come out of one draw.
  unsigned numbers() const { return is_among(shape, Shape::Normal, Shape::LogNormal) ? 2 : 1; }
  unsigned words() const { return numbers() * (is_double ? 2 : 1); }
};

using Words = std::array<uint32_t, 4>;

double uniform_double(uint32_t low, uint32_t high) {
  return static_cast<double>(low ^ uint64_t{high} << 21) * 0x1p-53 + 0x1p-54;
}

float uniform_float(uint32_t word) { return static_cast<float>(word) * 0x1p-32F + 0x1p-33F; }

/// Normal numbers come by the Box-Muller transform.
std::array<double, 2> draw(const Request& request, const Words& words) {
  if (request.shape == Shape::Bits) return {static_cast<double>(words[0])};
  const double first =
      request.is_double ? uniform_double(words[0], words[1]) : uniform_float(words[0]);
  if (request.shape == Shape::Uniform) return {first};
  const double turn =
      request.is_double ? uniform_double(words[2], words[3]) : uniform_float(words[1]);
  const double radius = std::sqrt(-2 * std::log(first)) * request.deviation;
  std::array pair{std::sin(2 * std::numbers::pi * turn), std::cos(2 * std::numbers::pi * turn)};
  for (double& value : pair) {
    value = value * radius + request.mean;
    if (request.shape == Shape::LogNormal) value = std::exp(value);
  }
  return pair;
}

void store(const Request& request, std::byte* results, size_t index, double value) {
  const auto put = [&](auto number) {
    std::memcpy(results + index * sizeof number, &number, sizeof number);
  };
  request.is_double              ? put(value)
  : request.shape == Shape::Bits ? put(static_cast<uint32_t>(value))
                                 : put(static_cast<float>(value));
}

struct Generator {
  bool is_philox;
  bool is_on_host;
  uint64_t seed = 0;
  uint64_t offset = 0;
  // Each thread's state, made when it first generates after a change of seed or offset.
  std::shared_ptr<std::vector<Xorwow>> threads;
  std::shared_ptr<std::vector<uint64_t>> counters;
  const void* stream_handle = nullptr;

  /// Each draw is the next thread's.
  void fill_by_xorwow(const Request& request, std::byte* results, size_t count) const {
    for (size_t index = 0; index < count; index += request.numbers()) {
      Xorwow& thread = (*threads)[(offset + index / request.numbers()) % kXorwowThreads];
      Words words{};
      for (unsigned i = 0; i < request.words(); ++i) words[i] = thread.next();
      const auto numbers = draw(request, words);
      for (unsigned i = 0; i < request.numbers(); ++i)
        store(request, results, index + i, numbers[i]);
    }
  }

  /// Each four numbers are the next thread's.
  void fill_by_philox(const Request& request, std::byte* results, size_t count) const {
    const unsigned width = request.is_double ? 2 : 1;
    for (uint64_t place = offset; place < offset + count; ++place) {
      const uint64_t thread = place / 4 % kPhiloxThreads;
      const uint64_t word = (place % 4 - place % request.numbers()) * width;
      Words words = philox(seed, thread, (*counters)[thread] + word / 4);
      if (place % 4 == 3) (*counters)[thread] += width;
      std::rotate(words.begin(), words.begin() + word % 4, words.end());
      store(request, results, place - offset, draw(request, words)[place % request.numbers()]);
    }
  }

  void fill(const Request& request, std::byte* results, size_t count) const {
    is_philox ? fill_by_philox(request, results, count) : fill_by_xorwow(request, results, count);
  }
};

template <bool kIsOnHost>
void create(Generator** generator, int kind) {
  constexpr int kDefault = 100;
  constexpr int kXorwow = 101;
  constexpr int kPhilox = 161;
  if (kind != kDefault && kind != kXorwow && kind != kPhilox)
    fail_lacking("generators other than XORWOW and Philox");
  at(generator) = Registry<Generator>::create(Generator{kind == kPhilox, kIsOnHost});
}

void set_offset(Generator* generator, uint64_t offset) {
  object_of(generator).offset = offset;
  generator->threads.reset();
  generator->counters.reset();
}

/// As on the card, a new seed goes on from the same offset, or from a quarter of it for Philox.
void set_seed(Generator* generator, uint64_t seed) {
  if (std::exchange(object_of(generator).seed, seed) == seed) return;
  set_offset(generator, generator->counters ? generator->offset / 4 : generator->offset);
}

void set_ordering(Generator* generator, int ordering) {
  constexpr int kBest = 100;
  constexpr int kDefault = 101;
  constexpr int kLegacy = 103;
  object_of(generator);
  if (ordering != kBest && ordering != kDefault && ordering != kLegacy)
    fail_lacking("this ordering");
}

void prepare(Generator* handle) {
  Generator& generator = object_of(handle);
  if (generator.counters || generator.threads) return;
  if (generator.is_philox) {
    const uint64_t fours = generator.offset / 4;
    generator.counters =
        std::make_shared<std::vector<uint64_t>>(kPhiloxThreads, fours / kPhiloxThreads);
    for (uint64_t thread = 0; thread < fours % kPhiloxThreads; ++thread)
      ++(*generator.counters)[thread];
    return;
  }
  generator.threads = std::make_shared<std::vector<Xorwow>>(
      xorwow_subsequences(generator.seed, kXorwowThreads, generator.offset / kXorwowThreads));
  for (uint64_t thread = 0; thread < generator.offset % kXorwowThreads; ++thread)
    (*generator.threads)[thread].next();
}

void generate(Generator* generator, const Request& request, std::byte* results, size_t count) {
  prepare(generator);
  if (count % request.numbers() != 0 && !generator->is_philox)
    refuse_as_library(kLengthNotMultiple);
  if (generator->is_on_host) {
    generator->fill(request, results, count);
  } else if (count > 0) {
    const Matrix vector =
        Matrix::vector(reinterpret_cast<Address>(results),
                       request.is_double ? CUDA_R_64F : CUDA_R_32F, static_cast<int64_t>(count));
    enqueue_library_work(stream_of(generator->stream_handle),
                         {.writes = {vector}, .estimate = Estimate::Rough},
                         [=, state = *generator] { state.fill(request, vector.host(), count); });
  }
  generator->offset += generator->is_philox ? count : count / request.numbers();
}

template <Shape kShape, class Number>
void generate_plain(Generator* generator, std::byte* results, size_t count) {
  generate(generator, {kShape, sizeof(Number) == sizeof(double)}, results, count);
}

template <Shape kShape, class Number>
void generate_normal(Generator* generator, std::byte* results, size_t count, Number mean,
                     Number deviation) {
  generate(generator, {kShape, sizeof(Number) == sizeof(double), mean, deviation}, results, count);
}

const Bindings kBindings{
    bind<create<false>>("curandCreateGenerator"),
    bind<create<true>>("curandCreateGeneratorHost"),
    bind<destroy_object<Generator>, Needs::Nothing>("curandDestroyGenerator"),
    bind<set_stream_of<Generator>>("curandSetStream"),
    bind<set_seed>("curandSetPseudoRandomGeneratorSeed"),
    bind<set_offset>("curandSetGeneratorOffset"),
    bind<set_ordering>("curandSetGeneratorOrdering"),
    bind<prepare>("curandGenerateSeeds"),
    bind<get_version_part<10, 4, 0>, Needs::Nothing>("curandGetProperty"),
    bind<answer<0, 10400>, Needs::Nothing>("curandGetVersion"),
    bind<generate_plain<Shape::Bits, uint32_t>>("curandGenerate"),
    bind<generate_plain<Shape::Uniform, float>>("curandGenerateUniform"),
    bind<generate_plain<Shape::Uniform, double>>("curandGenerateUniformDouble"),
    bind<generate_normal<Shape::Normal, float>>("curandGenerateNormal"),
    bind<generate_normal<Shape::Normal, double>>("curandGenerateNormalDouble"),
    bind<generate_normal<Shape::LogNormal, float>>("curandGenerateLogNormal"),
    bind<generate_normal<Shape::LogNormal, double>>("curandGenerateLogNormalDouble"),
};

}  // namespace
}  // namespace warpglass::api::random
