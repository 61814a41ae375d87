#include "lower/lower.h"

#include <algorithm>

#include "lower/encoder.h"

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using ptx::Space;

void count_flops(Site& site) {
  const ptx::Instruction& instruction = *site.instruction;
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

class RoutineLowerer {
 public:
  RoutineLowerer(const Context& context, const Pressure& pressure, unsigned registers,
                 Program& program)
      : context_(context),
        pressure_(pressure),
        registers_(registers),
        program_(program),
        first_site_(program.sites.size()),
        encoder_(context, registers, program) {}

  void lower() {
    program_.first_site.push_back(first_site_);
    const std::vector<Span> spans = find_regions(context_);
    find_crossing_registers(spans);
    for (const Span& span : spans) lower_region(span);
    encoder_.finish();
  }

 private:
  void find_crossing_registers(const std::vector<Span>& spans) {
    crosses_regions_.resize(context_.routine.code.registers.size());
    std::vector<uint32_t> written_in(crosses_regions_.size(), ptx::kNone);
    for (const Span& span : spans) {
      for (uint32_t position = span.begin; position < span.end; ++position) {
        const ptx::Instruction& instruction = context_.at(position);
        instruction.for_each_read([&](ptx::RegisterId id) {
          if (written_in[id] != span.begin) crosses_regions_[id] = true;
        });
        instruction.for_each_written([&](ptx::RegisterId id) { written_in[id] = span.begin; });
      }
    }
    for (const ptx::Operand& result : context_.routine.code.results) {
      if (result.is(ptx::Operand::Kind::Register)) crosses_regions_[result.index] = true;
    }
  }

  void lower_region(const Span& span) {
    Region& region = program_.regions.emplace_back();
    for (uint32_t position = span.begin; position < span.end; ++position) {
      Site site{.instruction = &context_.at(position),
                .region = static_cast<uint32_t>(program_.regions.size() - 1),
                .starts_region = position == span.begin};
      site.only_arrives = site.instruction->has("arrive");
      count_flops(site);
      note_communication(*site.instruction, region);
      program_.sites.push_back(site);
    }
    const std::vector<Step> steps = steps_of(span, 1);
    for (const Step& step : steps) {
      if (!step.is_needed || !step.accesses_memory()) continue;
      Site& site = program_.sites[first_site_ + step.position];
      site.slot = region.slots++;
      site.merged_bytes = step.merged_bytes;
      site.traits = step.traits;
      site.is_cached_apart = step.action >= Action::ConstantLoad;
    }
    region.once = schedule(span, steps);
    if (span.copies > 1) {
      region.copies = span.copies;
      const std::vector<Step> unrolled = steps_of(span, span.copies);
      for (const Step& step : unrolled) {
        uint8_t& bytes = program_.sites[first_site_ + step.position].merged_bytes;
        bytes = std::max(bytes, step.merged_bytes);
      }
      region.unrolled = schedule(span, unrolled);
    }
  }

  std::vector<Step> steps_of(const Span& span, unsigned copies) {
    Steps selected = select_steps(context_, span, copies, crosses_regions_);
    for (const auto& [copy, original] : selected.copies) encoder_.add_copy(copy, original);
    fuse_steps(context_, selected.steps);
    return std::move(selected.steps);
  }

  Schedule schedule(const Span& span, const std::vector<Step>& steps) {
    std::vector<Node> nodes = expand_steps(context_, span, steps, first_site_, program_);
    assign_banks(nodes);
    const unsigned room = pressure_.room_for_loads(span.begin, span.end, registers_);
    return encoder_.encode(nodes, schedule_nodes(context_.gpu, nodes, room));
  }

  /// Registers that outlive a region are dealt to the banks in the order of their first writes.
  void assign_banks(std::vector<Node>& nodes) {
    for (Node& node : nodes) {
      if (node.home == ptx::kNone) continue;
      node.home = banks_.emplace(node.home, banks_.size()).first->second;
    }
  }

  void note_communication(const ptx::Instruction& instruction, Region& region) {
    const Opcode opcode = instruction.opcode();
    const bool is_atomic = opcode == Opcode::Atom || opcode == Opcode::Red;
    bool is_read = false;
    instruction.for_each_written(
        [&](ptx::RegisterId id) { is_read |= context_.facts[id].is_read; });
    const bool listens = instruction.effects().polls() && is_read;
    const bool signals = instruction.has("volatile") || instruction.has("release") ||
                         instruction.has("exch") || opcode == Opcode::Mbarrier;
    program_.reads_clock |= reads_clock(instruction);
    region.just_in_time |= listens || signals || reads_clock(instruction);
    if (instruction.mnemonic->space == Space::Shared) return;
    // Floating-point sums and exchanges leave values that depend on who came first.
    const bool commutes =
        !ptx::is_float(instruction.type()) && !instruction.has("exch") && !instruction.has("cas");
    program_.depends_on_order |= listens || (is_atomic && !commutes);
    program_.polls |= listens && (!is_atomic || instruction.has("cas") || instruction.has("exch"));
  }

  const Context& context_;
  const Pressure& pressure_;
  unsigned registers_;
  Program& program_;
  uint32_t first_site_;
  Encoder encoder_;
  std::vector<bool> crosses_regions_;
  std::map<ptx::RegisterId, uint32_t> banks_;
};

}  // namespace

Program lower(const exec::Kernel& kernel, const gpu::Description& gpu, unsigned registers) {
  Program program;
  registers = std::max(registers, gpu.unit.min_registers);
  const bool is_capped = registers >= register_limit(kernel, gpu);
  for (const exec::Routine& routine : kernel.routines()) {
    const Facts facts(kernel, routine);
    const Pressure pressure(routine, facts);
    const std::vector<Spill> spills = pressure.choose_spills(registers, is_capped);
    for (const Spill& spill : spills) {
      program.spilled_registers = std::max(program.spilled_registers, spill.place + 1U);
    }
    const Context context{routine, facts, gpu, spills};
    RoutineLowerer(context, pressure, registers, program).lower();
  }
  return program;
}

}  // namespace warpglass::lower
