// From aligned instructions to operations: their pipes, dependences and footprints.

#include "listing/listing.h"

#include <algorithm>
#include <charconv>

#include "listing/align.h"
#include "lower/encoder.h"
#include "lower/placement.h"
#include "lower/sites.h"
#include "machine/validate.h"

namespace warpglass::listing {
namespace {

using lower::Node;
using machine::Action;

/// The word of the thread's stack that an operand such as `[R1+0x28]` names.
uint16_t spill_place_of(const Instruction& instruction) {
  const size_t plus = instruction.text.find("+0x");
  unsigned offset = 0;
  if (plus != std::string::npos)
    std::from_chars(&instruction.text[plus + 3], instruction.text.data() + instruction.text.size(),
                    offset, 16);
  return offset / sizeof(uint32_t);
}

class Builder {
 public:
  Builder(const exec::Kernel& kernel, const gpu::Description& gpu, const Lines& lines,
          unsigned registers)
      : gpu_(gpu),
        lines_(lines),
        program_{.files = kernel.program().files, .is_from_listing = true},
        placer_(gpu, program_),
        encoder_(gpu, kRegisters, registers, program_) {
    for (const exec::Routine& routine : kernel.routines()) {
      program_.map.first_site.push_back(originals_.size());
      const lower::Facts& facts = facts_.emplace_back(kernel, routine);
      for (const exec::Op& op : routine.ops)
        originals_.push_back(lower::classify({routine, facts, gpu, {}}, op.position));
    }
  }

  machine::Program build(std::vector<Span> spans, const Paths& paths) {
    for (Span& span : spans) add_block(span);
    for (machine::BlockId id = 0; id < spans.size(); ++id) {
      const exec::Op& first = lines_.op(spans[id].begin);
      lower::link_block(facts_[first.routine].routine(), first.position,
                        first.position + spans[id].end - spans[id].begin, program_);
    }
    for (const auto& [label, path] : paths.slow_paths) {
      for (const SiteId caller : path.callers)
        program_.map.sites[caller].slow_path = program_.blocks.size();
      machine::Block& block = program_.blocks.emplace_back();
      block.once = encode(path.steps, 1);
    }
    encoder_.finish();
    machine::validate(program_);
    return std::move(program_);
  }

 private:
  void add_block(Span& span) {
    machine::Block& block = program_.blocks.emplace_back();
    for (SiteId site = span.begin; site < span.end; ++site)
      lower::add_site(lines_[site], facts_[lines_.op(site).routine], site == span.begin, program_);
    match_strays(span, span.once);
    match_strays(span, span.unrolled);
    for (const std::vector<Step>* steps : {&span.once, &span.unrolled}) {
      for (const Step& step : *steps) {
        if (step.counterpart) add_footprint(*step.counterpart, *step.instruction);
      }
    }
    if (size_t{block.accesses} * span.copies >= machine::kNoAccess) span.copies = 1;
    require_essentials(span);
    block.once = encode(span.once, 1);
    block.copies = span.copies;
    if (span.copies > 1) block.unrolled = encode(span.unrolled, span.copies);
    block.next = span.next.value_or(machine::kNoBlock);
    block.is_absent = span.once.empty();
  }

  /// An access may be listed under a neighbour's line, or have moved here from another span.
  void match_strays(const Span& span, std::vector<Step>& steps) const {
    std::vector<bool> is_matched(span.end - span.begin);
    for (Step& step : steps) {
      if (step.counterpart && (*step.counterpart < span.begin || *step.counterpart >= span.end))
        step.counterpart.reset();
      if (step.counterpart) is_matched[*step.counterpart - span.begin] = true;
    }
    for (Step& step : steps) {
      const std::optional<Action> action = opcode_of(*step.instruction).action;
      if (!action || action == Action::ConstantLoad) continue;
      for (SiteId site = span.begin; site < span.end && !step.counterpart; ++site) {
        if (is_matched[site - span.begin] || !can_stand_for(*step.instruction, lines_[site]))
          continue;
        is_matched[site - span.begin] = true;
        step.counterpart = site;
      }
    }
  }

  void add_footprint(SiteId id, const Instruction& instruction) {
    const lower::Step& original = originals_[id];
    machine::Site& site = program_.map.sites[id];
    if (!original.has_footprint()) return;
    if (site.access == machine::kNoAccess)
      lower::give_footprint(original, site, program_.blocks.back());
    const unsigned bytes = ptx::bytes_of(lines_[id].type()) * lines_[id].mnemonic->vector_size;
    if (!lines_[id].effects().matrix &&
        is_among(original.action, Action::Load, Action::Store, Action::ConstantLoad) &&
        access_bytes(instruction) > std::max<unsigned>(bytes, site.merged_bytes))
      site.merged_bytes = access_bytes(instruction);
  }

  /// Without these the time would mean nothing.
  void require_essentials(const Span& span) const {
    for (SiteId site = span.begin; site < span.end; ++site) {
      const Action action = originals_[site].action;
      const bool signals =
          is_among(action, Action::BulkCopy, Action::ClusterBarrier, Action::Mbarrier);
      const bool is_essential = signals && originals_[site].traits.signals;
      if (is_essential && std::ranges::count(span.once, site, &Step::counterpart) == 0)
        fail<Unaligned>("nothing in it stands for PTX line {}", lines_[site].ptx_line);
    }
  }

  machine::Schedule encode(const std::vector<Step>& steps, unsigned copies) {
    nodes_.clear();
    writers_.assign(kRegisters, ptx::kNone);
    occurrences_.clear();
    seen_.clear();
    latched_.clear();
    backlogs_ = {};
    for (const Step& step : steps) {
      if (step.counterpart) ++occurrences_[*step.counterpart];
    }
    for (const Step& step : steps) add_node(step, copies);
    export_unused_results();
    std::vector<lower::Placement> order(nodes_.size());
    for (uint32_t id = 0; id < order.size(); ++id) order[id].node = id;
    return encoder_.encode(nodes_, order);
  }

  void add_node(const Step& step, unsigned copies) {
    const Instruction& instruction = *step.instruction;
    const Opcode opcode = opcode_of(instruction);
    const RegisterUse use = registers_of(instruction);
    Node& node = nodes_.emplace_back(
        Node{.name = instruction.text, .origin = &lines_[step.counterpart.value_or(step.site)]});
    if (step.counterpart && originals_[*step.counterpart].action != Action::Compute) {
      place_counterpart(node, *step.counterpart, copies);
    } else if (opcode.executor) {
      place_arithmetic(node, step, *opcode.executor);
    } else if (opcode.action) {
      place_stray(node, instruction, *opcode.action);
    } else if (is_jump(instruction) || instruction.opcode() == "CALL") {
      const bool is_taken = step.skips || instruction.opcode() == "CALL";
      node.operation.action =
          is_conditional(instruction) && !is_taken ? Action::Branch : Action::Control;
      if (is_taken) node.operation.latency = gpu_.unit.branch_latency.count();
    }
    if (machine::has_footprint(node.operation.action)) {
      const auto loaded =
          std::ranges::count_if(use.written, [](Register each) { return each < kVectorRegisters; });
      placer_.set_result(node, !use.written.empty() || node.operation.traits.retries, loaded);
    }
    follow_registers(node, use, opcode);
    // A product that closes its group says so itself.
    if (opcode.action == Action::Product && instruction.text.find("gsb0") != std::string::npos) {
      nodes_.push_back({.operation = {.action = Action::Commit, .group = machine::Group::Products},
                        .name = "(commit)",
                        .origin = node.origin});
    }
  }

  void place_counterpart(Node& node, SiteId id, unsigned copies) {
    placer_.place_action(node, originals_[id]);
    const machine::Site& site = program_.map.sites[id];
    if (site.access == machine::kNoAccess) return;
    // One instruction may stand for several iterations, or several for one.
    const unsigned count = occurrences_[id];
    const unsigned index = seen_[id]++;
    const unsigned copy = index * copies / count;
    if (index > 0 && copy == (index - 1) * copies / count) {
      node.operation.port = machine::kNoPort;
      node.operation.traits = {};
      return;
    }
    node.operation.access = copy * program_.blocks.back().accesses + site.access;
  }

  void place_arithmetic(Node& node, const Step& step, gpu::Executor executor) {
    const std::string& text = step.instruction->text;
    const bool reads_special_register = text.find("SR_") != std::string::npos;
    if (executor == gpu::Executor::Exchange && reads_special_register &&
        text.find("SR_TID") == std::string::npos) {
      // Only a thread's own index is read through the banks of shared memory.
      node.sets_scoreboard = true;
      node.operation.latency = static_cast<uint16_t>(gpu_.shared.latency.count());
      return;
    }
    if (executor != gpu::Executor::Matrix) {
      placer_.place_on(node, executor);
      node.operation.traits.shuffles = lines_[step.site].kind() == ptx::Class::Exchange;
      return;
    }
    // Its shape is written as in HMMA.16816: 16 x 8 x 16, or 8 x 8 x 4.
    const std::string& name = step.instruction->name;
    const size_t shape = name.find_first_of("0123456789");
    const unsigned rows = shape != std::string::npos && name[shape] == '8' ? 8 : 16;
    unsigned depth = 16;
    if (shape != std::string::npos) {
      const size_t last = std::min(name.find('.', shape), name.size());
      const size_t cross = name.rfind('x', last);
      const size_t first =
          cross != std::string::npos && cross > shape ? cross + 1 : shape + (rows == 8 ? 2 : 3);
      std::from_chars(name.data() + std::min(first, last), name.data() + last, depth);
    }
    // Against f16, a factor costs as much as it is wide, unless it is a double.
    const double cost = name.starts_with("DMMA")        ? gpu_.compiler.matrix_fp64_cost
                        : name.starts_with("BMMA")      ? 1.0 / 16
                        : !name.starts_with("HMMA")     ? 0.5
                        : step.instruction->has("TF32") ? 2
                                                        : 1;
    const double work = rows * 8 * depth * cost / (step.instruction->has("SP") ? 2 : 1);
    placer_.place(node, gpu::PipeKind::Matrix, work / gpu::kWarpSize);
  }

  /// A spill, or an access or a wait that is only a part of some PTX instruction.
  void place_stray(Node& node, const Instruction& instruction, Action action) {
    const std::string_view name = instruction.opcode();
    if (name == "LDL" || name == "STL") {
      placer_.place_in_memory_path(node, action, machine::kGlobalPort);
      node.operation.traits = {.local = true, .spills = true};
      node.operation.spill_place = spill_place_of(instruction);
      node.operation.spill_words = access_bytes(instruction) / sizeof(uint32_t);
      program_.spilled_registers = std::max<unsigned>(
          program_.spilled_registers,
          node.operation.spill_place + std::max<unsigned>(node.operation.spill_words, 1));
    } else if (is_among(action, Action::Load, Action::Store, Action::Atomic)) {
      placer_.place_in_memory_path(node, action, machine::kNoPort);
    }
  }

  void follow_registers(Node& node, const RegisterUse& use, const Opcode& opcode) {
    const auto read = [&](Register each) {
      (writers_[each] == ptx::kNone ? node.imports : node.inputs)
          .push_back(writers_[each] == ptx::kNone ? each : writers_[each]);
    };
    std::ranges::for_each(use.read, read);
    if (use.guard) read(*use.guard);
    if (use.guard && writers_[*use.guard] != ptx::kNone)
      placer_.make_guard(nodes_[writers_[*use.guard]]);
    const auto id = static_cast<uint32_t>(&node - nodes_.data());
    for (const Register each : use.written) {
      if (opcode.action != Action::Product) writers_[each] = id;
    }
    if (opcode.executor && opcode.executor != gpu::Executor::Matrix) read_banks(node, use, opcode);
  }

  /// Even and odd registers lie in two banks, each of which gives one in a cycle. An operand that
  /// an earlier instruction has latched costs no read.
  void read_banks(Node& node, const RegisterUse& use, const Opcode& opcode) {
    if (gpu_.unit.register_reads == 0) return;
    std::vector<Register> latched;
    for (const auto& [each, is_kept] : use.operands) {
      if (is_kept) latched.push_back(each);
      if (std::ranges::count(latched_, each) != 0) continue;
      latched_.push_back(each);
      ++backlogs_[each % 2];
      if (opcode.executor == gpu::Executor::Fp64) ++backlogs_[(each + 1) % 2];
    }
    if (!use.operands.empty()) latched_ = std::move(latched);
    machine::Operation& operation = node.operation;
    const auto drain = [&](int cycles) {
      for (int& backlog : backlogs_) backlog = std::max(backlog - cycles, 0);
    };
    drain(std::max<int>(operation.occupancy, 1));
    if (std::ranges::max(backlogs_) <= static_cast<int>(gpu_.unit.register_backlog)) return;
    drain(1);
    ++operation.issue;
    ++operation.occupancy;
  }

  /// A result that nothing in its block has waited for is still on its way in the next.
  void export_unused_results() {
    std::vector<bool> is_used(nodes_.size());
    for (const Node& node : nodes_) {
      for (const uint32_t input : node.inputs) is_used[input] = true;
    }
    for (Register each = 0; each < kRegisters; ++each) {
      const uint32_t writer = writers_[each];
      if (writer != ptx::kNone && !is_used[writer]) nodes_[writer].exports.push_back(each);
    }
  }

  const gpu::Description& gpu_;
  const Lines& lines_;
  machine::Program program_;
  lower::Placer placer_;
  lower::Encoder encoder_;
  std::deque<lower::Facts> facts_;      ///< For each routine.
  std::vector<lower::Step> originals_;  ///< For each site.

  // Of the schedule that is being encoded.
  std::vector<Node> nodes_;
  std::vector<uint32_t> writers_;  ///< For each register, the node that wrote it last.
  std::vector<Register> latched_;
  std::array<int, 2> backlogs_{};  ///< Reads that wait for each bank of registers.
  std::map<SiteId, unsigned> occurrences_;
  std::map<SiteId, unsigned> seen_;
};

}  // namespace

machine::Program lower(const exec::Kernel& kernel, const gpu::Description& gpu,
                       std::string_view text, unsigned registers) {
  const Text parsed = parse(text);
  const Lines lines(kernel);
  const Paths paths = find_paths(parsed, lines);
  return Builder(kernel, gpu, lines, registers).build(align(kernel, lines, paths.traces), paths);
}

}  // namespace warpglass::listing
