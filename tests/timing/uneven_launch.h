#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "tests/lab/machine.h"

namespace warpglass::timing {

/// A seeded launch whose blocks differ in how many rounds they loop for, or in the keys that their
/// threads use. The buffer holds the rounds of each block, the key of each thread, and a table.
class UnevenLaunch {
 public:
  static constexpr Bytes kBuffer = kMiB * 40;

  explicit UnevenLaunch(uint32_t seed) : random_(seed) {
    const Body& body = kBodies[seed % kBodies.size()];
    kernel.threads = 32 << below(3);
    kernel.blocks = (12'000 + below(8000)) * 32 / kernel.threads;
    kernel.shared = kKiB * 4;
    kernel.body = fmt::format(R"(mad.wide.u32 %rd1, %block, 4, %data; ld.global.u32 %r1, [%rd1];
        mad.wide.u32 %rd2, %thread, 4, %data; ld.global.u32 %r2, [%rd2+{0}];
        add.u64 %rd3, %data, {1}; cvt.rn.f32.u32 %f1, %r2; cvt.rn.f64.u32 %fd1, %r2; mov.u32 %r3, tile;
        MORE: .pragma "nounroll"; {2}
        sub.u32 %r1, %r1, 1; setp.gt.s32 %p1, %r1, 0; @%p1 bra MORE;
        cvt.rn.f32.f64 %f2, %fd1; add.f32 %f1, %f1, %f2; st.global.f32 [%rd2+{3}], %f1;)",
                              4 * kKeys, 4 * kTable, body.text, 4 * kResults);
    name = body.name;
    const bool keys_vary = body.has_keys && below(2) == 0;
    choose_rounds(body.rounds, keys_vary && below(2) == 0);
    choose_keys(keys_vary);
  }

  void fill(lab::Rig& rig) const {
    std::ranges::copy(rounds_, rig.buffer<uint32_t>().begin());
    std::ranges::copy(keys_, rig.buffer<uint32_t>().begin() + kKeys);
  }

  lab::Kernel kernel;
  std::string name;

 private:
  // In words.
  static constexpr uint32_t kKeys = 1 << 16;
  static constexpr uint32_t kResults = 1 << 20;
  static constexpr uint32_t kTable = 2 << 20;
  static constexpr uint32_t kTableWords = 1 << 22;

  struct Body {
    const char* name;
    unsigned rounds;
    bool has_keys;
    const char* text;
  };
  static constexpr auto kBodies = std::to_array<Body>({
      {"singles", 8, false,
       "fma.rn.f32 %f1, %f1, %f1, %f1; fma.rn.f32 %f1, %f1, %f1, %f1; fma.rn.f32 %f1, %f1, %f1, "
       "%f1;"},
      {"gather", 2, true,
       "mad.wide.u32 %rd4, %r2, 4, %rd3; ld.global.f32 %f2, [%rd4]; add.f32 %f1, %f1, %f2;"
       "add.u32 %r2, %r2, 4096; and.b32 %r2, %r2, 8388607;"},
      {"histogram", 2, true, "mad.wide.u32 %rd4, %r2, 4, %rd3; red.global.add.u32 [%rd4], %lane;"},
      {"doubles", 6, false, "fma.rn.f64 %fd1, %fd1, %fd1, %fd1; sqrt.approx.f32 %f1, %f1;"},
      {"banks", 6, true,
       "and.b32 %r4, %r2, 1023; mad.lo.u32 %r4, %r4, 4, %r3; red.shared.add.u32 [%r4], %lane;"},
      {"scatter", 2, true,
       "mad.wide.u32 %rd4, %r2, 4, %rd3; st.global.u32 [%rd4], 0;"
       "add.u32 %r2, %r2, 4096; and.b32 %r2, %r2, 8388607;"},
  });

  // The standard's distributions differ between libraries.
  uint32_t below(uint32_t end) { return random_() % end; }
  double uniform() { return (random_() + 0.5) / 0x1p32; }

  void choose_rounds(double usual, bool is_even) {
    const double cut = 0.1 + 0.8 * uniform();
    const double factor = 2 + 6 * uniform();
    const double waves = 1 + 9 * uniform();
    using Shape = std::pair<const char*, std::function<double(double)>>;
    const std::vector<Shape> shapes = {
        {"a few long blocks", [](double) { return 1; }},
        {"one long block", [](double) { return 1; }},
        {"a long block near the end", [](double) { return 1; }},
        {"exponential", [&](double) { return -std::log(uniform()); }},
        {"heavy-tailed", [&](double) { return std::min(0.5 * std::pow(uniform(), -0.6), 300.0); }},
        {"rising", [&](double at) { return 0.2 + factor * at / 2; }},
        {"falling", [&](double at) { return 0.2 + factor * (1 - at) * (1 - at); }},
        {"a step", [&](double at) { return at < cut ? 0.5 : factor / 2; }},
        {"a burst", [&](double at) { return std::abs(at - cut) < 0.02 ? 3 * factor : 1; }},
        {"waves", [&](double at) { return 1.2 + std::sin(6.28 * waves * at); }},
    };
    const size_t choice = below(shapes.size());
    for (uint32_t block = 0; block < kernel.blocks; ++block) {
      const double share = is_even ? 1 : shapes[choice].second(1.0 * block / kernel.blocks);
      rounds_.push_back(
          static_cast<uint32_t>(usual * share + (choice < 3 || is_even ? 0 : uniform())));
    }
    if (is_even) return;
    name += fmt::format(", {}", shapes[choice].first);
    const auto long_rounds = [&] {
      return static_cast<uint32_t>(usual * std::pow(1000, uniform()));
    };
    for (unsigned count = choice == 0 ? 2 + below(8) : choice == 1; count > 0; --count)
      rounds_[below(kernel.blocks)] = long_rounds();
    if (choice == 2) rounds_[kernel.blocks - 1 - below(kernel.blocks / 10)] = long_rounds();
  }

  void choose_keys(bool varies) {
    using Keys = std::pair<const char*, std::function<uint32_t(uint32_t)>>;
    const std::vector<Keys> kinds = {
        {"consecutive", [](uint32_t thread) { return thread; }},
        {"strided", [](uint32_t thread) { return thread * 8 % kTableWords; }},
        {"random", [&](uint32_t) { return below(kTableWords); }},
        {"in a small table", [&](uint32_t) { return below(kTableWords / 256); }},
        {"few", [&](uint32_t) { return 32 * below(16); }},
    };
    const Keys& early = kinds[below(kinds.size())];
    const Keys& late =
        varies ? kinds[(&early - kinds.data() + 1 + below(4)) % kinds.size()] : early;
    const bool fades = below(2) == 0;
    const double cut = 0.2 + 0.7 * uniform();
    const uint32_t threads = kernel.blocks * kernel.threads;
    for (uint32_t thread = 0; thread < threads; ++thread) {
      const bool is_late = 1.0 * thread / threads > (fades ? uniform() : cut);
      keys_.push_back((is_late ? late : early).second(thread));
    }
    name += fmt::format(", keys {}", early.first);
    if (varies) name += fmt::format(" {} {}", fades ? "fading to" : "then", late.first);
  }

  std::mt19937 random_;
  std::vector<uint32_t> rounds_;
  std::vector<uint32_t> keys_;
};

}  // namespace warpglass::timing
