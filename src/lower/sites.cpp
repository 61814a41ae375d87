#include "lower/sites.h"

#include <set>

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

void note_communication(const ptx::Instruction& instruction, const Facts& facts, Program& program) {
  machine::Block& block = program.blocks.back();
  const ptx::Effects& effects = instruction.effects();
  const bool listens = effects.polls() && is_result_read(instruction, facts);
  program.reads_clock |= instruction.reads_clock();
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
  program.depends_on_order |= listens || (updates && !commutes);
  program.polls |= listens && (!updates || swaps);
}

}  // namespace

void add_site(const ptx::Instruction& instruction, const Facts& facts, bool starts_block,
              Program& program) {
  Site site{.block = static_cast<machine::BlockId>(program.blocks.size() - 1),
            .starts_block = starts_block,
            .only_arrives = instruction.effects().signal == ptx::Signal::Arrive,
            .may_suspend = may_suspend(instruction)};
  count_flops(instruction, site);
  note_communication(instruction, facts, program);
  program.map.sites.push_back(site);
}

void give_footprint(const Step& step, Site& site, machine::Block& block) {
  site.access = block.accesses++;
  site.merged_bytes = step.merged_bytes;
  site.traits = step.traits;
  site.is_cached_apart = is_among(step.action, Action::ConstantLoad, Action::Texture);
}

/// The branches of predicated arms may leave the block too.
void link_block(const exec::Routine& routine, uint32_t begin, uint32_t end, Program& program) {
  const ptx::FlowGraph& graph = routine.graph;
  const auto site_at = [&](uint32_t position) {
    return program.map.at(routine.ops.front().routine, position);
  };
  const machine::BlockId id = site_at(begin).block;
  std::set<machine::BlockId> successors;
  for (ptx::BlockId part = graph.block_of[begin]; part <= graph.block_of[end - 1]; ++part) {
    if (graph.blocks[part].end > end) {
      successors.insert(id + 1);
      break;
    }
    for (const ptx::BlockId next : graph.blocks[part].successors) {
      const Site first = site_at(graph.blocks[next].begin);
      if (first.starts_block) successors.insert(first.block);
    }
  }
  program.blocks[id].successors.assign(successors.begin(), successors.end());
}

}  // namespace warpglass::lower
