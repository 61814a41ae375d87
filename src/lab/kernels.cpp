#include "lab/kernels.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/error.h"
#include "support/workers.h"

namespace warpglass::lab {

analysis::LaunchProfile run_saxpy(const gpu::Description& gpu, uint32_t count) {
  const unsigned threads = std::min(gpu.limits.threads_per_block, 256U);
  if (count % threads != 0) fail("{} floats do not fill blocks of {} threads", count, threads);
  Rig rig(gpu, Bytes(2 * sizeof(float) * count), {.threads = available_cores()});
  const std::string body = fmt::format(R"(mad.wide.u32 %rd1, %thread, 4, %data;
      ld.global.f32 %f1, [%rd1];
      ld.global.f32 %f2, [%rd1+{0}];
      fma.rn.f32 %f3, %f1, 0f40000000, %f2;
      st.global.f32 [%rd1+{0}], %f3;)",
                                       sizeof(float) * count);
  return rig.run({body, count / threads, threads});
}

Kernel independent_loads(unsigned loads, unsigned registers) {
  constexpr unsigned kRounds = 16;
  const unsigned threads = gpu::kWarpSize;
  const uint64_t spacing = uint64_t{threads} * sizeof(float);
  std::string round;
  for (unsigned load = 0; load < loads; ++load) {
    round +=
        fmt::format("ld.global.f32 %f{}, [%rd2+{}]; // load {}\n", load + 10, load * spacing, load);
  }
  for (unsigned load = 0; load < loads; ++load)
    round += fmt::format("add.f32 %f1, %f1, %f{}; // use {}\n", load + 10, load);
  round += fmt::format("add.s64 %rd2, %rd2, {};", loads * spacing);
  const std::string start = "mov.f32 %f1, 0f00000000; mad.wide.u32 %rd2, %lane, 4, %data;";
  return {start + loop(kRounds, round) + std::string(kKeep), 1, threads, registers};
}

}  // namespace warpglass::lab
