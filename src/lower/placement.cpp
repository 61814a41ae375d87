#include "lower/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace warpglass::lower {
namespace {

using gpu::Executor;
using gpu::PipeKind;
using machine::kGlobalPort;
using machine::kNoPort;
using machine::kSharedPort;
using machine::Port;
using ptx::Space;

constexpr double kLongestOccupancy = 30'000;

/// What stands in for a pipe that a GPU lacks.
PipeKind substitute_for(PipeKind kind) {
  return is_among(kind, PipeKind::Multiply, PipeKind::Scalar) ? PipeKind::Integer : PipeKind::Fp32;
}

PipeKind host_of(const gpu::Description& gpu, PipeKind kind) {
  const auto* host = std::ranges::find(gpu::kPipeNames, gpu.pipe(kind).runs_on);
  return host == gpu::kPipeNames.end() ? kind : PipeKind(host - gpu::kPipeNames.begin());
}

machine::Group group_of(const ptx::Instruction& instruction) {
  const ptx::Group group = instruction.effects().group;
  if (group == ptx::Group::Products) return machine::Group::Products;
  return group == ptx::Group::BulkCopies ? machine::Group::BulkCopies : machine::Group::Copies;
}

/// A fence between proxies, or one that only publishes an mbarrier, need not go to the L2.
bool waits_for_memory(const ptx::Effects& fence) {
  const bool is_near = fence.scope == ptx::Scope::Block ||
                       (fence.scope == ptx::Scope::Cluster && fence.order == ptx::Order::Release);
  return fence.proxy == ptx::Proxy::Generic && !is_near;
}

Port port_of(const Step& step) {
  if (step.action == Action::ConstantLoad) return kNoPort;
  if (step.action == Action::AsyncCopy) return kGlobalPort;
  const bool stays_in_unit =
      is_among(step.action, Action::Mbarrier, Action::BulkCopy, Action::ClusterBarrier);
  return stays_in_unit || step.instruction->space() == Space::Shared ? kSharedPort : kGlobalPort;
}

}  // namespace

void Placer::place(Node& node, PipeKind kind, double results) {
  Operation& operation = node.operation;
  operation.pipe = kind;
  if (gpu_.pipe(kind).rate == 0) {
    const PipeKind substitute = substitute_for(kind);
    const double factor = gpu_.pipe(kind).emulation_cost;
    note_substitution(kind, substitute, factor);
    kind = substitute;
    results *= factor;
  }
  const gpu::Pipe& pipe = gpu_.pipe(kind);
  const double lanes = kind == PipeKind::Scalar ? 1 : gpu_.unit.wave_width;
  const double rate = pipe.rate / (pipe.pooled ? 1 : gpu_.unit.schedulers);
  double cycles = lanes * results / rate;
  const PipeKind host = host_of(gpu_, kind);
  if (gpu_.unit.slots > 1 && host == PipeKind::Fp32) {
    const double slot_cycles = lanes * gpu_.unit.schedulers / gpu_.pipe(host).rate;
    node.slots = std::clamp<unsigned>(std::ceil(cycles / slot_cycles), 1, gpu_.unit.slots);
    cycles = std::max(cycles, slot_cycles * gpu_.unit.slots);
  }
  operation.port = static_cast<Port>(host);
  operation.occupancy = static_cast<uint16_t>(std::min(std::ceil(cycles), kLongestOccupancy));
  if (kind == PipeKind::Scalar && gpu_.compiler.scalar_loads) operation.issue = 0;
  node.latency = std::max<unsigned>(pipe.latency.count(), operation.occupancy);
  operation.latency = node.latency;
  node.sets_scoreboard = pipe.latency > gpu_.compiler.longest_fixed_latency &&
                         kind != PipeKind::Matrix && node.slots == 0 &&
                         pipe.latency > gpu_.pipe(PipeKind::Fp32).latency;
}

void Placer::note_substitution(PipeKind missing, PipeKind substitute, double factor) {
  if (missing == PipeKind::Scalar || missing == PipeKind::Convert) return;
  program_.notes.insert(fmt::format("This GPU has no {} pipe: each result is timed as {} {}.",
                                    gpu::kPipeNames[static_cast<size_t>(missing)], factor,
                                    gpu::kPipeNames[static_cast<size_t>(substitute)]));
}

void Placer::place_in_memory_path(Node& node, Action action, Port port) const {
  node.operation.action = action;
  node.operation.port = port;
  node.sets_scoreboard = true;
  node.latency = (port == kGlobalPort ? gpu_.l2.latency : gpu_.shared.latency).count();
}

void Placer::place_product(Operation& operation, const ptx::Instruction& instruction) {
  double rate = gpu_.warpgroup.rate != 0 ? gpu_.warpgroup.rate : gpu_.pipe(PipeKind::Matrix).rate;
  if (rate == 0) {
    const double factor = gpu_.pipe(PipeKind::Matrix).emulation_cost;
    note_substitution(PipeKind::Matrix, PipeKind::Fp32, factor);
    rate = gpu_.pipe(PipeKind::Fp32).rate / factor;
  }
  // On a machine with narrower waves, each does its part of the warp's share.
  const double part = static_cast<double>(gpu_.unit.wave_width) / gpu::kWarpSize;
  const double cycles = matrix_work(instruction, gpu_) * part * gpu_.unit.schedulers / rate;
  const double bytes = static_cast<double>(shared_operand_bytes(instruction).count()) * part;
  operation.port = static_cast<Port>(PipeKind::Matrix);
  operation.pipe = PipeKind::Matrix;
  operation.occupancy = static_cast<uint16_t>(std::min(std::ceil(cycles), kLongestOccupancy));
  operation.shared_passes =
      static_cast<uint16_t>(std::ceil(bytes / (gpu_.shared.banks * sizeof(uint32_t))));
  program_.has_products = true;
}

void Placer::make_guard(Node& node) const {
  const Cycles latency = gpu_.unit.predicate_latency - gpu_.unit.forwarding_latency;
  node.latency = std::max<int64_t>(node.latency, latency.count());
}

void Placer::place_on(Node& node, Executor executor) {
  switch (executor) {
    case Executor::Fp32: return place(node, PipeKind::Fp32, 1);
    case Executor::Fp64: return place(node, PipeKind::Fp64, 1);
    case Executor::Fp16: return place(node, PipeKind::Fp16, 2);
    case Executor::Special: return place(node, PipeKind::Special, 1);
    case Executor::Convert: return place(node, PipeKind::Convert, 1);
    case Executor::Matrix: return place(node, PipeKind::Matrix, 1);
    case Executor::Scalar: return place(node, PipeKind::Scalar, 1);
    case Executor::Integer:
    case Executor::IntegerOrMultiply: return place(node, PipeKind::Integer, 1);
    case Executor::Multiply: return place(node, PipeKind::Multiply, 1);
    case Executor::WideMultiply: return place(node, PipeKind::Multiply, 2);
    case Executor::HighMultiply:
      place(node, PipeKind::Multiply, 2);
      node.latency += node.operation.occupancy;
      return;
    case Executor::Exchange: return place_in_memory_path(node, Action::Exchange, kSharedPort);
    case Executor::ConstantLoad:
      place_in_memory_path(node, Action::ConstantLoad, kNoPort);
      node.latency = gpu_.constant_cache.latency.count();
      return;
    case Executor::Branch:
      node.inputs.clear();
      node.operation.action = Action::Control;
      node.operation.latency = gpu_.unit.branch_latency.count();
      return;
  }
}

void Placer::place_action(Node& node, const Step& step) {
  const ptx::Instruction& instruction = *step.instruction;
  const ptx::Effects& effects = instruction.effects();
  Operation& operation = node.operation;
  operation.action = step.action;
  operation.group = group_of(instruction);
  if (step.has_footprint()) {
    place_in_memory_path(node, step.action, port_of(step));
    operation.traits = step.traits;
    // A signal that releases memory beyond its block waits as a fence would.
    if (step.traits.signals && effects.releases() && effects.scope != ptx::Scope::Block)
      operation.latency = gpu_.path.fence_latency.count();
  } else if (step.action == Action::AwaitGroups) {
    if (!instruction.operands.empty()) operation.groups_left = instruction.operands[0].value;
    operation.traits.awaits = step.traits.awaits;
  } else if (step.action == Action::Fence && waits_for_memory(effects)) {
    operation.latency = gpu_.path.fence_latency.count();
  } else if (step.action == Action::Product) {
    place_product(operation, instruction);
  }
}

void Placer::set_result(Node& node, bool is_awaited, unsigned registers) const {
  Operation& operation = node.operation;
  node.sets_scoreboard = is_awaited;
  if (!is_awaited) {
    node.latency = 1;
    return;
  }
  node.loaded_registers = registers;
  if (operation.action == Action::ConstantLoad) {
    node.latency = gpu_.constant_cache.latency.count();
  } else if (gpu_.unit.register_reads > 0) {
    // A wide result takes the register file's ports from arithmetic as it comes in.
    operation.issue += static_cast<unsigned>(registers / std::max(gpu_.unit.register_reads, 1.0));
  }
}

}  // namespace warpglass::lower
