#include "lower/lower.h"

#include <algorithm>

#include "lower/encoder.h"
#include "lower/sites.h"
#include "machine/validate.h"

namespace warpglass::lower {
namespace {

using machine::Site;
using ptx::Opcode;

/// `setmaxnreg` gives some warps more than the kernel starts with.
unsigned most_registers(const exec::Kernel& kernel, unsigned at_start) {
  int64_t most = at_start;
  for (const exec::Routine& routine : kernel.routines()) {
    for (const ptx::Instruction& instruction : routine.code.body) {
      if (instruction.opcode() == Opcode::Setmaxnreg && !instruction.operands.empty())
        most = std::max(most, instruction.operands[0].value);
    }
  }
  return most;
}

class RoutineLowerer {
 public:
  RoutineLowerer(const Context& context, const Pressure& pressure, unsigned registers,
                 Program& program)
      : context_(context),
        pressure_(pressure),
        registers_(registers),
        program_(program),
        first_site_(program.map.sites.size()),
        encoder_(context.gpu, context.routine.code.registers.size(), registers, program) {}

  void lower() {
    program_.map.first_site.push_back(first_site_);
    const std::vector<Span> spans = find_spans(context_);
    find_crossing_registers(spans);
    for (const Span& span : spans) lower_span(span);
    encoder_.finish();
    for (const Span& span : spans) link_block(context_.routine, span.begin, span.end, program_);
  }

 private:
  void find_crossing_registers(const std::vector<Span>& spans) {
    crosses_spans_.resize(context_.routine.code.registers.size());
    std::vector<uint32_t> written_in(crosses_spans_.size(), ptx::kNone);
    for (const Span& span : spans) {
      for (uint32_t position = span.begin; position < span.end; ++position) {
        const ptx::Instruction& instruction = context_.at(position);
        instruction.for_each_read([&](ptx::RegisterId id) {
          if (written_in[id] != span.begin) crosses_spans_[id] = true;
        });
        instruction.for_each_written([&](ptx::RegisterId id) { written_in[id] = span.begin; });
      }
    }
    for (const ptx::Operand& result : context_.routine.code.results) {
      if (result.is(ptx::Operand::Kind::Register)) crosses_spans_[result.index] = true;
    }
  }

  void lower_span(const Span& span) {
    const auto id = static_cast<machine::BlockId>(program_.blocks.size());
    if (id > 0) program_.blocks.back().next = id;
    machine::Block& block = program_.blocks.emplace_back();
    for (uint32_t position = span.begin; position < span.end; ++position)
      add_site(context_.at(position), context_.facts, position == span.begin, program_);
    const std::vector<Step> steps = steps_of(span, 1);
    for (const Step& step : steps) {
      if (step.is_needed && step.has_footprint())
        give_footprint(step, site_at(step.position), block);
    }
    block.once = schedule(span, steps);
    if (span.copies > 1) {
      block.copies = span.copies;
      const std::vector<Step> unrolled = steps_of(span, span.copies);
      for (const Step& step : unrolled) {
        uint8_t& bytes = site_at(step.position).merged_bytes;
        bytes = std::max(bytes, step.merged_bytes);
      }
      block.unrolled = schedule(span, unrolled);
    }
  }

  Site& site_at(uint32_t position) { return program_.map.sites[first_site_ + position]; }

  std::vector<Step> steps_of(const Span& span, unsigned copies) {
    Steps selected = select_steps(context_, span, copies, crosses_spans_);
    for (const auto& [copy, original] : selected.copies) encoder_.add_copy(copy, original);
    fuse_steps(context_, selected.steps);
    return std::move(selected.steps);
  }

  machine::Schedule schedule(const Span& span, const std::vector<Step>& steps) {
    std::vector<Node> nodes = expand_steps(context_, span, steps, first_site_, program_);
    if (span.is_loop) banks_.clear();
    assign_banks(nodes);
    const unsigned room = pressure_.room_for_loads(span.begin, span.end, registers_);
    return encoder_.encode(nodes, schedule_nodes(context_.gpu, nodes, room));
  }

  /// Registers that outlive a span are dealt to the banks in the order of their first writes.
  /// A loop has the first choice, since it matters most.
  void assign_banks(std::vector<Node>& nodes) {
    for (Node& node : nodes) {
      if (node.home == ptx::kNone) continue;
      node.home = banks_.emplace(node.home, banks_.size()).first->second;
    }
  }

  const Context& context_;
  const Pressure& pressure_;
  unsigned registers_;
  Program& program_;
  uint32_t first_site_;
  Encoder encoder_;
  std::vector<bool> crosses_spans_;
  std::map<ptx::RegisterId, uint32_t> banks_;
};

}  // namespace

Program lower(const exec::Kernel& kernel, const gpu::Description& gpu, unsigned registers,
              std::span<const ptx::Instruction* const> left_out) {
  Program program{.files = kernel.program().files};
  registers = std::max(most_registers(kernel, registers), gpu.unit.min_registers);
  const bool is_capped = registers >= register_limit(kernel, gpu);
  for (const exec::Routine& routine : kernel.routines()) {
    const Facts facts(kernel, routine);
    const Pressure pressure(routine, facts, gpu.compiler);
    const std::vector<Spill> spills = pressure.choose_spills(registers, is_capped);
    for (const Spill& spill : spills) {
      program.spilled_registers = std::max(program.spilled_registers, spill.place + 1U);
    }
    const Context context{routine, facts, gpu, spills, left_out};
    RoutineLowerer(context, pressure, registers, program).lower();
  }
  machine::validate(program);
  return program;
}

}  // namespace warpglass::lower
