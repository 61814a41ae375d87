#include "cli/lessons/warps.h"

#include <fmt/core.h>

#include "cli/lessons/pictures.h"
#include "gpu/load.h"

namespace warpglass::cli {
namespace {

constexpr std::string_view kLoad = R"(mad.wide.u32 %rd1, %lane, 4, %data;
cvt.rn.f32.u32 %f1, %lane; // x = lane
)";
constexpr std::string_view kStore = "st.global.f32 [%rd1], %f1; // out[lane] = x\n";

/// `test` sets %p1 for the lanes that take the first side.
std::string two_sides(std::string_view test) {
  return fmt::format(R"({}{}
@!%p1 bra ELSE; // branch
{}bra DONE; // then: skip the else
ELSE:
{}DONE:
{})",
                     kLoad, test,
                     lab::repeat(4, "fma.rn.f32 %f1, %f1, %f1, %f1; // then: x = x × x + x"),
                     lab::repeat(4, "add.f32 %f1, %f1, %f1; // else: x = x + x"), kStore);
}

std::string uneven_loop() {
  return fmt::format(R"({}shr.u32 %r1, %lane, 3; // rounds = lane / 8
AGAIN: .pragma "nounroll";
fma.rn.f32 %f1, %f1, %f1, %f1; // loop: x = x × x + x
sub.s32 %r1, %r1, 1; // loop: rounds = rounds − 1
setp.ge.s32 %p1, %r1, 0; // loop: any left?
@%p1 bra AGAIN; // loop: go round
{})",
                     kLoad, kStore);
}

}  // namespace

void illustrate_divergence(Json& pictures) {
  // A compiler would predicate arms as short as these, which idles the same lanes.
  const gpu::Description gpu =
      gpu::load("h100", std::vector<std::string>{"compiler.predicated_instructions=0"});
  const std::pair<const char*, std::string> kernels[] = {
      {"lane < 32", two_sides("setp.lt.u32 %p1, %lane, 32; // is lane < 32?")},
      {"lane < 16", two_sides("setp.lt.u32 %p1, %lane, 16; // is lane < 16?")},
      {"lane is even",
       two_sides("and.b32 %r1, %lane, 1; setp.eq.u32 %p1, %r1, 0; // is lane even?")},
      {"lane = 0", two_sides("setp.eq.u32 %p1, %lane, 0; // is lane = 0?")},
      {"uneven loop", uneven_loop()}};
  for (const auto& [name, body] : kernels) {
    const lab::Kernel kernel{body, 1, gpu::kWarpSize};
    const analysis::LaunchProfile profile = lab::Rig(gpu, kKiB, watching(Cycles(2000))).run(kernel);
    pictures["branches"].push_back({{"name", name}, {"issues", issues_of(profile, kernel)}});
  }
}

void illustrate_coalescing(Json& pictures) {
  constexpr unsigned kThreads = 256;
  constexpr unsigned kBlocks = 2048;
  const gpu::Description gpu = gpu::load("h100");
  const auto add = [&](const std::string& name, unsigned stride, unsigned offset) {
    const std::string body = fmt::format(
        "mad.wide.u32 %rd1, %thread, {}, %data;\nld.volatile.global.f32 %f1, [%rd1+{}];\n"
        "setp.eq.f32 %p1, %f1, 0f3f800000; @%p1 st.global.f32 [%data], %f1;",
        stride * sizeof(float), offset * sizeof(float));
    lab::Rig rig(gpu, Bytes(uint64_t{kThreads} * kBlocks * stride * sizeof(float)) + kKiB);
    const std::vector<lab::Step> steps = rig.trace({body, 1, gpu::kWarpSize});
    const auto load =
        std::ranges::find_if(steps, [](const auto& step) { return step.access.cost; });
    const analysis::LaunchProfile profile = rig.run({body, kBlocks, kThreads});
    pictures["loads"].push_back({{"name", name},
                                 {"access", access_of(load->access, gpu)},
                                 {"threads", kThreads * kBlocks},
                                 {"dram_bytes", profile.counter("dram_read_bytes")},
                                 {"time_ns", profile.time.count()}});
  };
  add("a[i]", 1, 0);
  add("a[i + 3]", 1, 3);
  for (const unsigned stride : {2, 3, 4, 8, 32}) add(fmt::format("a[{} × i]", stride), stride, 0);
}

void illustrate_banks(Json& pictures) {
  const gpu::Description gpu = gpu::load("h100");
  for (const unsigned stride : {0, 1, 2, 3, 4, 8, 16, 32, 33})
    pictures["strides"].push_back({{"stride", stride}, {"access", strided_banks(gpu, stride)}});
}

}  // namespace warpglass::cli
