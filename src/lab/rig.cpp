#include "lab/rig.h"

#include <cstring>

#include "exec/launch.h"
#include "exec/loaded_module.h"
#include "ptx/parse.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::lab {

Rig::Rig(const gpu::Description& gpu, Bytes buffer, timing::Options options)
    : gpu_(gpu),
      memory_(gpu.dram.size),
      buffer_(memory_.allocate(buffer, exec::MemoryKind::Device, "the rig's buffer")),
      predictor_(gpu, std::move(options)) {
  if (!buffer_) fail("{} has no room for a buffer of {}", gpu.name, format_bytes(buffer));
}

std::string Rig::text_of(const Kernel& kernel) {
  return R"(.version 8.5
.target sm_90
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

analysis::LaunchProfile Rig::run(const Kernel& kernel) {
  if (std::string text = text_of(kernel); text != text_) {
    module_ = std::make_shared<exec::LoadedModule>(ptx::parse(text), memory_);
    text_ = std::move(text);
  }
  exec::Controls controls;
  exec::Launch launch{.kernel = module_->find_kernel("experiment"),
                      .memory = &memory_,
                      .controls = &controls,
                      .machine = {.units = gpu_.units, .clock = gpu_.clock},
                      .grid = {kernel.blocks},
                      .block = {kernel.threads},
                      .dynamic_shared = kernel.shared};
  launch.parameters.resize(sizeof buffer_->address);
  std::memcpy(launch.parameters.data(), &buffer_->address, sizeof buffer_->address);
  return predictor_.time_launch(launch, kernel.registers);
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
