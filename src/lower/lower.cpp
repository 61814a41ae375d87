#include "lower/lower.h"

#include <algorithm>

#include "lower/encoder.h"
#include "machine/validate.h"

namespace warpglass::lower {
namespace {

using machine::Site;
using ptx::Opcode;
using ptx::Space;

void count_flops(const ptx::Instruction& instruction, Site& site) {
  if (const uint32_t multiply_adds = matrix_multiply_adds(instruction)) {
    site.flops = 2 * multiply_adds / gpu::kWarpSize;
    site.flops_pipe = gpu::PipeKind::Matrix;
    return;
  }
  const Opcode opcode = instruction.opcode();
  const ptx::Type type = instruction.type();
  const bool is_fused = opcode == Opcode::Fma || opcode == Opcode::Mad;
  const bool is_plain = opcode == Opcode::Add || opcode == Opcode::Sub || opcode == Opcode::Mul;
  if (!ptx::is_float(type) || !(is_fused || is_plain)) return;
  const bool is_pair = type == ptx::Type::F16x2 || type == ptx::Type::BF16x2;
  site.flops = (is_fused ? 2 : 1) * (is_pair ? 2 : 1);
  site.flops_pipe = type == ptx::Type::F32   ? gpu::PipeKind::Fp32
                    : type == ptx::Type::F64 ? gpu::PipeKind::Fp64
                                             : gpu::PipeKind::Fp16;
}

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
        encoder_(context, registers, program) {}

  void lower() {
    program_.map.first_site.push_back(first_site_);
    const std::vector<Span> spans = find_spans(context_);
    find_crossing_registers(spans);
    for (const Span& span : spans) lower_span(span);
    encoder_.finish();
    for (const Span& span : spans) link(span);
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
    for (uint32_t position = span.begin; position < span.end; ++position) {
      const ptx::Instruction& instruction = context_.at(position);
      Site site{.block = id,
                .starts_block = position == span.begin,
                .only_arrives = instruction.effects().signal == ptx::Signal::Arrive,
                .may_suspend = may_suspend(instruction)};
      count_flops(instruction, site);
      note_communication(instruction, block);
      program_.map.sites.push_back(site);
    }
    const std::vector<Step> steps = steps_of(span, 1);
    for (const Step& step : steps) {
      if (!step.is_needed || !step.has_footprint()) continue;
      Site& site = site_at(step.position);
      site.access = block.accesses++;
      site.merged_bytes = step.merged_bytes;
      site.traits = step.traits;
      site.is_cached_apart = is_among(step.action, Action::ConstantLoad, Action::Texture);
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

  /// The branches of predicated arms may leave the span too.
  void link(const Span& span) {
    const ptx::FlowGraph& graph = context_.routine.graph;
    const machine::BlockId id = site_at(span.begin).block;
    std::set<machine::BlockId> successors;
    for (ptx::BlockId part = graph.block_of[span.begin]; part <= graph.block_of[span.end - 1];
         ++part) {
      if (graph.blocks[part].end > span.end) {
        successors.insert(id + 1);
        break;
      }
      for (const ptx::BlockId next : graph.blocks[part].successors) {
        const Site& first = site_at(graph.blocks[next].begin);
        if (first.starts_block) successors.insert(first.block);
      }
    }
    program_.blocks[id].successors.assign(successors.begin(), successors.end());
  }

  std::vector<Step> steps_of(const Span& span, unsigned copies) {
    Steps selected = select_steps(context_, span, copies, crosses_spans_);
    for (const auto& [copy, original] : selected.copies) encoder_.add_copy(copy, original);
    fuse_steps(context_, selected.steps);
    return std::move(selected.steps);
  }

  machine::Schedule schedule(const Span& span, const std::vector<Step>& steps) {
    std::vector<Node> nodes = expand_steps(context_, span, steps, first_site_, program_);
    assign_banks(nodes);
    const unsigned room = pressure_.room_for_loads(span.begin, span.end, registers_);
    return encoder_.encode(nodes, schedule_nodes(context_.gpu, nodes, room));
  }

  /// Registers that outlive a span are dealt to the banks in the order of their first writes.
  void assign_banks(std::vector<Node>& nodes) {
    for (Node& node : nodes) {
      if (node.home == ptx::kNone) continue;
      node.home = banks_.emplace(node.home, banks_.size()).first->second;
    }
  }

  void note_communication(const ptx::Instruction& instruction, machine::Block& block) {
    const ptx::Effects& effects = instruction.effects();
    const bool listens = effects.polls() && is_result_read(instruction, context_.facts);
    program_.reads_clock |= instruction.reads_clock();
    block.just_in_time |= listens || instruction.reads_clock();
    // Timing follows the phases of barriers itself, so their signals may run early.
    if (effects.signal != ptx::Signal::None) return;
    block.just_in_time |= is_among(effects.order, ptx::Order::Volatile, ptx::Order::Release) ||
                          effects.update == ptx::Update::Exchange;
    if (instruction.space() == Space::Shared) return;
    // Floating-point sums and exchanges leave values that depend on who came first.
    const bool updates = effects.update != ptx::Update::None;
    const bool swaps = is_among(effects.update, ptx::Update::Exchange, ptx::Update::CompareAndSwap);
    const bool commutes = !ptx::is_float(instruction.type()) && !swaps;
    program_.depends_on_order |= listens || (updates && !commutes);
    program_.polls |= listens && (!updates || swaps);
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

Program lower(const exec::Kernel& kernel, const gpu::Description& gpu, unsigned registers) {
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
    const Context context{routine, facts, gpu, spills};
    RoutineLowerer(context, pressure, registers, program).lower();
  }
  machine::validate(program);
  return program;
}

}  // namespace warpglass::lower
