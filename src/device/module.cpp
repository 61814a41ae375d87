#include "device/module.h"

#include <algorithm>

#include "device/system.h"
#include "ptx/fat_binary.h"
#include "ptx/parse.h"
#include "timing/simulator.h"

namespace warpglass::device {
namespace {

ptx::Module parse(const std::vector<std::string>& texts) {
  return ptx::parse(std::vector<std::string_view>(texts.begin(), texts.end()));
}

bool is_clock(const ptx::Operand& operand) {
  const auto special = static_cast<ptx::Special>(operand.index);
  return operand.is(ptx::Operand::Kind::Special) && special >= ptx::Special::Clock &&
         special <= ptx::Special::GlobaltimerHi;
}

bool reads_clock(const exec::Routine& routine) {
  return std::ranges::any_of(routine.code.body, [](const ptx::Instruction& instruction) {
    return std::ranges::any_of(instruction.operands, is_clock);
  });
}

bool polls_outside_block(const exec::Routine& routine) {
  return std::ranges::any_of(routine.code.body, [](const ptx::Instruction& instruction) {
    return instruction.polls_memory() && instruction.mnemonic->space != ptx::Space::Shared;
  });
}

}  // namespace

Function::Function(Module& module, const exec::Kernel& kernel) : module_(module), kernel_(kernel) {
  const Bytes limit = gpu().limits.shared_per_block;
  max_dynamic_shared = limit - std::min(limit, kernel.static_shared());
  if (!module.cubin().empty()) {
    compiled_registers_ = ptx::registers_in_cubin(module.cubin(), kernel.name());
  }
  may_spin_ = kernel.has_waiting_loop() || std::ranges::any_of(kernel.routines(), reads_clock);
  may_wait_ = may_spin_ || std::ranges::any_of(kernel.routines(), polls_outside_block);
}

const gpu::Description& Function::gpu() const { return module_.gpu(); }

unsigned Function::registers() const {
  if (compiled_registers_) return *compiled_registers_;
  if (!estimated_registers_) estimated_registers_ = timing::registers_per_thread(kernel_, gpu());
  return *estimated_registers_;
}

bool Function::fits(unsigned threads, unsigned registers) const {
  return gpu::occupancy(gpu(), {threads, registers}).blocks_per_unit > 0;
}

unsigned Function::max_threads() const {
  unsigned threads = gpu().limits.threads_per_block;
  for (const auto& bound : {kernel_.entry().max_threads, kernel_.entry().required_threads}) {
    if (bound) threads = std::min(threads, (*bound)[0] * (*bound)[1] * (*bound)[2]);
  }
  // An estimate is no ground for refusing a launch.
  while (compiled_registers_ && threads > gpu::kWarpSize && !fits(threads, *compiled_registers_)) {
    threads = round_up(threads, gpu::kWarpSize) - gpu::kWarpSize;
  }
  return threads;
}

unsigned Function::threads_without_spills() const {
  unsigned threads = max_threads();
  if (kernel_.entry().required_threads) return threads;
  const unsigned registers = registers_for_block(1);
  while (threads > gpu::kWarpSize && !fits(threads, registers))
    threads = std::bit_ceil(threads) / 2;
  return threads;
}

unsigned Function::registers_for_block(unsigned threads) const {
  unsigned count = registers();
  while (!compiled_registers_ && count > 1 && !fits(threads, count)) --count;
  return count;
}

gpu::Occupancy Function::occupancy(unsigned threads, Bytes dynamic_shared) const {
  if (threads > max_threads()) return {};
  return gpu::occupancy(
      gpu(), {threads, registers_for_block(threads), kernel_.static_shared() + dynamic_shared});
}

Module::Module(Device& device, Code code)
    : gpu_(device.gpu()), loaded_(parse(code.ptx), device.memory()), code_(std::move(code)) {
  if (!device.system().session().settings().details) code_.ptx.clear();
}

Function* Module::find_function(const std::string& name) {
  if (const auto found = functions_.find(name); found != functions_.end()) return &found->second;
  const exec::Kernel* kernel = loaded_.find_kernel(name);
  if (kernel == nullptr) return nullptr;
  return &functions_.try_emplace(name, *this, *kernel).first->second;
}

}  // namespace warpglass::device
