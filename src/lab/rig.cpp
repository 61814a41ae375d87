#include "lab/rig.h"

#include <cstring>
#include <sstream>

#include "exec/block.h"
#include "exec/kernel.h"
#include "exec/launch.h"
#include "exec/loaded_module.h"
#include "ptx/parse.h"
#include "support/error.h"
#include "support/text.h"
#include "timing/line_samples.h"

namespace warpglass::lab {
namespace {

class Tracer final : public exec::Observer {
 public:
  Tracer(const gpu::Description& gpu, std::vector<Step>& steps) : gpu_(gpu), steps_(steps) {}

  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask /*active*/,
                          exec::LaneMask executing) override {
    steps_.push_back({warp.block().index(), warp.index(), op.instruction->ptx_line, executing});
  }

  exec::LaneMask on_access(exec::Warp& warp, const exec::Op& /*op*/,
                           const exec::Access& access) override {
    if (access.space == ptx::Space::Shared || access.space == ptx::Space::Global)
      steps_.back().access = timing::sample_of(gpu_, access);
    if (access.space == ptx::Space::Shared) {
      for (auto& [lane, address] : steps_.back().access.addresses)
        address -= warp.block().shared_start();
    }
    return access.lanes;
  }

  void after_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask /*lanes*/) override {
    const exec::Routine& routine = *warp.frame().routine;
    op.instruction->for_each_written([&](ptx::RegisterId id) {
      if (ptx::bits_of(routine.code.registers[id]) != 32) return;
      const auto* values = warp.lanes<uint32_t>(routine.slots[id]);
      steps_.back().values.assign(values, values + gpu::kWarpSize);
    });
  }

 private:
  const gpu::Description& gpu_;
  std::vector<Step>& steps_;
};

}  // namespace

Rig::Rig(const gpu::Description& gpu, Bytes buffer, timing::Options options)
    : gpu_(gpu),
      memory_(gpu.dram.size),
      buffer_(memory_.allocate(buffer, exec::MemoryKind::Device, "the rig's buffer")),
      predictor_(gpu, std::move(options)) {
  if (!buffer_) fail("{} has no room for a buffer of {}", gpu.name, format_bytes(buffer));
}

std::string Rig::text_of(const Kernel& kernel) {
  return R"(.version 8.5
.target sm_90a
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry experiment(.param .u64 buffer) {
.reg .pred %p<100>; .reg .b16 %h<100>; .reg .b32 %r<100>; .reg .b64 %rd<100>;
.reg .f32 %f<100>; .reg .f64 %fd<100>; .reg .b32 %thread, %lane, %block, %size; .reg .b64 %data;
ld.param.u64 %data, [buffer];
mov.u32 %lane, %tid.x;
mov.u32 %block, %ctaid.x;
mov.u32 %size, %ntid.x;
mad.lo.u32 %thread, %block, %size, %lane;
)" + kernel.body +
         "\nret;\n}\n";
}

std::vector<std::string> Rig::notes_of(const Kernel& kernel) {
  std::vector<std::string> notes(1);
  std::istringstream text(text_of(kernel));
  for (std::string line; std::getline(text, line);) {
    const size_t comment = line.find("// ");
    notes.push_back(comment == std::string::npos ? "" : line.substr(comment + 3));
  }
  return notes;
}

exec::Launch Rig::launch_of(const Kernel& kernel, exec::Controls& controls) {
  if (kernel.blocks == 0 || kernel.threads == 0)
    fail("cannot launch {} blocks of {} threads", kernel.blocks, kernel.threads);
  if (std::string text = text_of(kernel); text != text_) {
    module_ = std::make_shared<exec::LoadedModule>(ptx::parse(text), memory_);
    text_ = std::move(text);
  }
  exec::Launch launch{.kernel = module_->find_kernel("experiment"),
                      .memory = &memory_,
                      .controls = &controls,
                      .machine = {.units = gpu_.units, .clock = gpu_.clock},
                      .grid = {kernel.blocks},
                      .block = {kernel.threads},
                      .dynamic_shared = kernel.shared};
  launch.parameters.resize(sizeof buffer_->address);
  std::memcpy(launch.parameters.data(), &buffer_->address, sizeof buffer_->address);
  return launch;
}

analysis::LaunchProfile Rig::run(const Kernel& kernel) {
  exec::Controls controls;
  return predictor_.time_launch(launch_of(kernel, controls), kernel.registers);
}

std::vector<Step> Rig::trace(const Kernel& kernel) {
  exec::Controls controls;
  std::vector<Step> steps;
  const auto make_tracer = [&] { return std::make_unique<Tracer>(gpu_, steps); };
  exec::run_grid(launch_of(kernel, controls), {.in_order = true, .make_observer = make_tracer});
  return steps;
}

std::string repeat(unsigned count, std::string_view text) {
  std::string copies;
  for (unsigned copy = 0; copy < count; ++copy) {
    for (const char letter : text) {
      copies += letter == '$' ? std::to_string(copy) : std::string(1, letter);
    }
    copies += '\n';
  }
  return copies;
}

std::string loop(unsigned rounds, std::string_view body) {
  return fmt::format(R"(mov.u32 %r99, 0;
AGAIN: .pragma "nounroll";
{}
add.u32 %r99, %r99, 1;
setp.lt.u32 %p99, %r99, {};
@%p99 bra AGAIN;
)",
                     body, rounds);
}

}  // namespace warpglass::lab
