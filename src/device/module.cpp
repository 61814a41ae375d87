#include "device/module.h"

#include <algorithm>

#include "device/assembler.h"
#include "device/system.h"
#include "lower/lower.h"
#include "ptx/parse.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

constexpr Bytes kSmallestDeferred = kKiB * 256;

/// If the code has an outline, leaves only its variables in it.
std::shared_ptr<const ptx::Outline> take_outline(Code& code) {
  if (code.ptx.size() != 1 || Bytes(code.ptx.front().size()) < kSmallestDeferred) return nullptr;
  std::optional<ptx::Outline> outline = ptx::Outline::of(code.ptx.front());
  if (!outline) return nullptr;
  std::string variables = outline->cut_variables();
  code.ptx.front().swap(variables);
  return std::make_shared<ptx::Outline>(std::move(*outline));
}

ptx::Module parse(const Code& code) {
  ptx::Module program = ptx::parse(std::vector<std::string_view>(code.ptx.begin(), code.ptx.end()));
  program.fuses = code.options.fuses;
  return program;
}

unsigned product_of(const std::optional<std::array<uint32_t, 3>>& size) {
  return size ? (*size)[0] * (*size)[1] * (*size)[2] : 0;
}

bool reads_clock(const exec::Routine& routine) {
  return std::ranges::any_of(routine.code.body, &ptx::Instruction::reads_clock);
}

bool polls_outside_block(const exec::Routine& routine) {
  return std::ranges::any_of(routine.code.body, [](const ptx::Instruction& instruction) {
    return instruction.effects().polls() && instruction.mnemonic->space != ptx::Space::Shared;
  });
}

}  // namespace

Function::Function(Module& module, const exec::Kernel& kernel) : module_(module), kernel_(kernel) {
  reset_attributes();
  if (const auto& cubin = module.code().cubin; cubin && cubin->kernels.contains(kernel.name())) {
    compiled_ = &cubin->kernels.find(kernel.name())->second;
    // The host launches another target's kernel within the bounds of that target.
    if (!module.code().is_other_target ||
        compiled_->max_threads == product_of(kernel.entry().max_threads))
      compiled_registers_ = compiled_->registers;
  }
  may_spin_ = kernel.has_waiting_loop() || std::ranges::any_of(kernel.routines(), reads_clock);
  may_wait_ = may_spin_ || std::ranges::any_of(kernel.routines(), polls_outside_block);
}

Code Function::code() const {
  const Code& whole = module_.code();
  return {.ptx = module_.outline_ ? std::vector{module_.outline_->cut_kernel(kernel_.name())}
                                  : whole.ptx,
          .options = whole.options,
          .assembler_capability = whole.assembler_capability};
}

const gpu::Description& Function::gpu() const { return module_.device().gpu(); }

void Function::reset_attributes() {
  const Bytes limit = gpu().limits.shared_per_block;
  attributes = {.max_dynamic_shared = limit - std::min(limit, kernel_.static_shared())};
}

void Function::require_runnable() const {
  if (is_runnable_) return;
  if (module_.code().is_other_target) {
    const std::string cause = describe_other_target(module_.code(), kernel_.program());
    const char* difference =
        compiled_ != nullptr ? evident_difference(kernel_.program(), kernel_.entry(), *compiled_)
                             : nullptr;
    if (difference != nullptr) {
      fail<Unsupported>("kernel {} cannot run, as {}: {}", plain_function_name(kernel_.name()),
                        difference, cause);
    }
    module_.device().system().session().warn("kernels may differ from the GPU's: " + cause);
  }
  kernel_.require_supported();
  is_runnable_ = true;
}

std::optional<unsigned> Function::compiled_registers() const {
  if (!compiled_registers_ && !std::exchange(has_asked_assembler_, true))
    compiled_registers_ = count_registers(code(), kernel_.entry());
  return compiled_registers_;
}

unsigned Function::estimated_registers() const {
  if (!estimated_registers_) estimated_registers_ = lower::estimate_registers(kernel_, gpu());
  return *estimated_registers_;
}

unsigned Function::registers() const {
  const std::optional<unsigned> compiled = compiled_registers();
  return compiled ? *compiled : estimated_registers();
}

bool Function::fits(unsigned threads, unsigned registers) const {
  return gpu::occupancy(gpu(), {threads, registers}).blocks_per_unit > 0;
}

unsigned Function::declared_max_threads() const {
  unsigned threads = gpu().limits.threads_per_block;
  for (const auto& bound : {kernel_.entry().max_threads, kernel_.entry().required_threads}) {
    if (bound) threads = std::min(threads, product_of(bound));
  }
  return threads;
}

unsigned Function::max_threads() const {
  unsigned threads = declared_max_threads();
  // An estimate is no ground for refusing a launch.
  const std::optional<unsigned> registers = compiled_registers();
  while (registers && threads > gpu::kWarpSize && !fits(threads, *registers))
    threads = round_up(threads, gpu::kWarpSize) - gpu::kWarpSize;
  return threads;
}

bool Function::allows_block(unsigned threads) const {
  if (threads > declared_max_threads()) return false;
  if (compiled_registers_) return fits(threads, *compiled_registers_);
  // The assembler keeps to a kernel's bounds, and is far from wanting twice the estimate.
  const bool is_bounded = kernel_.entry().max_threads || kernel_.entry().required_threads;
  if (is_bounded || module_.code().assembler_capability == 0 ||
      fits(threads, gpu().limits.registers_per_thread) ||
      fits(threads, 2 * estimated_registers() + 8))
    return true;
  if (compiled_registers()) return fits(threads, *compiled_registers_);
  if (!fits(threads, estimated_registers())) {
    module_.device().system().session().warn(fmt::format(
        "a GPU may refuse {} threads of {} for want of registers; ptxas could not be run to tell",
        threads, plain_function_name(kernel_.name())));
  }
  return true;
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

gpu::Occupancy Function::occupancy(unsigned threads, Bytes dynamic_shared,
                                   unsigned carve_out) const {
  return gpu::occupancy(gpu(), {threads, registers_for_block(threads),
                                kernel_.static_shared() + dynamic_shared, carve_out});
}

Module::Module(Device& device, Code code, bool may_defer)
    : device_(device),
      outline_(may_defer ? take_outline(code) : nullptr),
      code_(std::make_shared<Code>(std::move(code))),
      loaded_(parse(*code_), device.memory()) {}

Module::Module(Device& device, std::shared_ptr<const Module> sibling)
    : device_(device),
      outline_(sibling->outline_),
      code_(sibling->code_),
      sibling_(std::move(sibling)),
      loaded_(sibling_->loaded_.program(), device_.memory(), &sibling_->loaded_) {}

std::vector<std::string> Module::kernel_names() const {
  return outline_ ? outline_->kernel_names() : loaded_.kernel_names();
}

const exec::Kernel* Module::find_kernel(const std::string& name) {
  if (!outline_) return loaded_.find_kernel(name);
  if (!outline_->has_kernel(name)) return nullptr;
  ptx::Module part = parse({.ptx = {outline_->cut_kernel(name)}, .options = code_->options});
  return parts_.emplace_back(std::move(part), loaded_).find_kernel(name);
}

Function* Module::find_function(const std::string& name) {
  if (const auto found = functions_.find(name); found != functions_.end()) return &found->second;
  if (const exec::Kernel* kernel = find_kernel(name))
    return &functions_.try_emplace(name, *this, *kernel).first->second;
  if (code_->is_other_target && code_->cubin->kernels.contains(name)) {
    fail<Unsupported>("kernel {} cannot run, as it has no PTX: {}", plain_function_name(name),
                      describe_other_target(*code_, loaded_.program()));
  }
  return nullptr;
}

void Module::reset() {
  loaded_.reset_variables();
  for (auto& [name, function] : functions_) function.reset_attributes();
}

}  // namespace warpglass::device
