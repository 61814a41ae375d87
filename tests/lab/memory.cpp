#include "tests/lab/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "exec/arithmetic/image.h"
#include "support/workers.h"

namespace warpglass::lab {
namespace {

constexpr unsigned kBlockThreads = 256;
constexpr unsigned kVectorBytes = 16;
constexpr unsigned kChaseUnrolled = 32;
constexpr Bytes kTextureHeader = kKiB;

timing::Options options_with(bool cold_caches) {
  return {.sample = false, .cold_caches = cold_caches, .threads = available_cores()};
}

unsigned block_threads(const gpu::Description& gpu) {
  return std::min(gpu.limits.threads_per_block, kBlockThreads);
}

/// Makes the buffer's start the handle of a texture that lies just after it.
void add_texture(Rig& rig, exec::arithmetic::ChannelType type, uint32_t width, uint32_t height) {
  exec::arithmetic::ImageObject object;
  object.image.type = type;
  object.image.size = {width, height, 1};
  object.image.levels[0] = {rig.address() + kTextureHeader.count(), width * bytes_of(type)};
  object.sampler.filters_texels = height > 1;
  object.sampler.reads_integers = height == 1;
  std::memcpy(rig.buffer<std::byte>().data(), &object, sizeof object);
}

std::string chase_step(Path path) {
  switch (path) {
    case Path::Shared:
      return "shl.b32 %r2, %r1, 2; add.u32 %r2, %r2, %r3; ld.shared.u32 %r1, [%r2];";
    case Path::Texture: return "tex.1d.v4.u32.s32 {%r1, %r4, %r5, %r6}, [%data, {%r1}];";
    default:
      return "{ .reg .b64 %offset, %at; mul.wide.u32 %offset, %r1, 4; add.s64 %at, %rd1, %offset;"
             " ld.global.u32 %r1, [%at]; }";
  }
}

/// Loads of 16 bytes from %rd2 on, summed into %f1.
std::string vector_loads(unsigned count, uint64_t spacing) {
  std::string text;
  for (unsigned load = 0; load < count; ++load) {
    text += fmt::format("ld.global.v4.f32 {{%f1{0}, %f2{0}, %f3{0}, %f4{0}}}, [%rd2+{1}];\n", load,
                        load * spacing);
  }
  return text + repeat(count, "add.f32 %f1, %f1, %f1$;");
}

}  // namespace

double measure_latency(const gpu::Description& gpu, Path path, Bytes footprint) {
  const bool is_cold = footprint == kUncached;
  const uint32_t line_words = (is_cold ? 128 : std::min(gpu.l1.line, gpu.l2.line).count()) / 4;
  const uint32_t words = (is_cold ? kMiB * 4 : footprint).count() / sizeof(uint32_t);
  const uint32_t lines = words / line_words;
  Rig rig(gpu, kTextureHeader + Bytes(words * sizeof(uint32_t)), options_with(is_cold));
  add_texture(rig, exec::arithmetic::ChannelType::U32, words, 1);
  // A stride that is a large prime visits every line before it repeats.
  constexpr uint64_t kStride = 1'000'003;
  const auto next = rig.buffer<uint32_t>().subspan(kTextureHeader.count() / sizeof(uint32_t));
  for (uint32_t line = 0; line < lines; ++line) {
    next[line * line_words] = (line + kStride) % lines * line_words;
  }
  const auto cycles_of = [&](unsigned rounds) {
    const std::string start = fmt::format(
        "mov.u32 %r1, {}; mov.u32 %r3, tile; st.shared.u32 [%r3], %lane; add.s64 %rd1, %data, {};",
        path == Path::Scalar ? "0" : "%lane", kTextureHeader.count());
    const std::string chase = loop(rounds, repeat(kChaseUnrolled, chase_step(path)));
    return rig
        .run({.body = start + chase + "mov.b32 %f1, %r1;" + std::string(kKeep), .shared = kKiB})
        .counter("kernel_cycles");
  };
  constexpr unsigned kMeasuredRounds = 64;
  const unsigned lap = is_cold ? 1 : divide_rounding_up(lines, kChaseUnrolled);
  if (!is_cold) cycles_of(lap);
  const double shorter = cycles_of(lap);
  return (cycles_of(lap + kMeasuredRounds) - shorter) / (kMeasuredRounds * kChaseUnrolled);
}

Rate measure_cache_bandwidth(const gpu::Description& gpu, Bytes footprint, unsigned blocks,
                             unsigned most_threads) {
  constexpr unsigned kLoads = 4;
  const unsigned threads = std::min(gpu.limits.threads_per_block, most_threads);
  const uint64_t sweep = uint64_t{threads} * kVectorBytes;
  const uint64_t spacing = std::min<uint64_t>(sweep, footprint.count() / kLoads);
  const uint64_t tile = spacing * kLoads;
  const uint64_t tiles = footprint.count() / tile;
  Rig rig(gpu, footprint, options_with(false));
  const auto run = [&](unsigned rounds) {
    // Each block takes the tile after all those that the grid has just read.
    const std::string start = fmt::format(
        "mov.f32 %f1, 0f00000000; rem.u32 %r1, %block, {}; shl.b32 %r2, %lane, 4;"
        " and.b32 %r2, %r2, {}; cvt.u64.u32 %rd1, %r2; add.s64 %rd1, %rd1, %data;",
        tiles, spacing - 1);
    const std::string round = fmt::format(
        "mad.wide.u32 %rd2, %r1, {0}, %rd1; {1} add.u32 %r1, %r1, {2}; sub.u32 %r3, %r1, {3};"
        " min.u32 %r1, %r1, %r3;",
        tile, vector_loads(kLoads, spacing), (blocks | 1) % tiles, tiles);
    return rig.run({start + loop(rounds, round) + std::string(kKeep), blocks, threads});
  };
  const unsigned lap = divide_rounding_up(tiles, blocks);
  constexpr unsigned kMeasuredRounds = 12;
  run(2 * lap);
  const analysis::LaunchProfile shorter = run(lap + 1);
  return rate_between(shorter, run(lap + 1 + kMeasuredRounds),
                      static_cast<double>(kMeasuredRounds * kLoads * sweep * blocks));
}

Rate measure_dram_bandwidth(const gpu::Description& gpu, bool writes) {
  constexpr unsigned kAccesses = 4;
  const unsigned threads = block_threads(gpu);
  const uint64_t sweep = uint64_t{threads} * kVectorBytes;
  const Bytes half = std::max(writes ? gpu.l2.size + gpu.l3.size : Bytes(0), kMiB * 24);
  const uint32_t blocks = half.count() / (sweep * kAccesses);
  Rig rig(gpu, half * 2, options_with(true));
  std::string body = fmt::format(
      "mov.f32 %f1, 0f00000000; mad.wide.u32 %rd1, %block, {}, %data; mad.wide.u32 %rd2, %lane, "
      "16, %rd1;",
      sweep * kAccesses);
  for (unsigned store = 0; writes && store < kAccesses; ++store) {
    body += fmt::format("st.global.v4.f32 [%rd2+{}], {{%f1, %f1, %f1, %f1}};", store * sweep);
  }
  if (!writes) body += vector_loads(kAccesses, sweep) + std::string(kKeep);
  const analysis::LaunchProfile shorter = rig.run({body, blocks, threads});
  const analysis::LaunchProfile longer = rig.run({body, 2 * blocks, threads});
  const auto bytes = static_cast<double>(blocks * sweep * kAccesses);
  Rate rate = rate_between(shorter, longer, bytes);
  rate.per_second = rate.per_clock * gpu.clock.count() * 1e6;  // DRAM keeps its own clock.
  return rate;
}

Rate measure_shared_bandwidth(const gpu::Description& gpu, unsigned blocks, unsigned stride) {
  constexpr unsigned kLoads = 32;
  const unsigned threads = block_threads(gpu);
  Rig rig(gpu, kKiB);
  const auto run = [&](unsigned rounds) {
    const std::string start = fmt::format(
        "and.b32 %r1, %lane, 31; mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, {}, %r2;", stride * 4);
    const std::string round = repeat(kLoads, "ld.volatile.shared.f32 %f$, [%r2];");
    return rig.run({start + loop(rounds, round) + std::string(kKeep), blocks, threads, 0,
                    Bytes(gpu::kWarpSize * stride * sizeof(float))});
  };
  const analysis::LaunchProfile shorter = run(2);
  return rate_between(shorter, run(6), 4.0 * kLoads * sizeof(float) * threads * blocks);
}

Rate measure_texture_rate(const gpu::Description& gpu) {
  constexpr unsigned kSamples = 8;
  constexpr uint32_t kSide = 32;
  const unsigned threads = block_threads(gpu);
  const unsigned blocks = 2 * gpu.units;
  Rig rig(gpu, kTextureHeader + Bytes(kSide * kSide));
  add_texture(rig, exec::arithmetic::ChannelType::U8, kSide, kSide);
  const auto run = [&](unsigned rounds) {
    const std::string start = "and.b32 %r1, %lane, 31; cvt.rn.f32.u32 %f2, %r1; mov.f32 %f1, %f2;";
    const std::string round =
        repeat(kSamples, "tex.2d.v4.f32.f32 {%f1$, %f2$, %f3$, %f4$}, [%data, {%f2, %f2}];") +
        repeat(kSamples, "add.f32 %f1, %f1, %f1$;");
    return rig.run({start + loop(rounds, round) + std::string(kKeep), blocks, threads, 16});
  };
  const analysis::LaunchProfile shorter = run(2);
  return rate_between(shorter, run(6), 4.0 * kSamples * threads * blocks);
}

analysis::LaunchProfile run_independent_loads(const gpu::Description& gpu, unsigned loads,
                                              unsigned registers) {
  return Rig(gpu, kMiB).run(independent_loads(loads, registers));
}

}  // namespace warpglass::lab
