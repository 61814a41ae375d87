#include "check/bounds/provenance.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "exec/loaded_module.h"
#include "support/among.h"

namespace warpglass::check {

using OperandKind = ptx::Operand::Kind;
using ptx::Opcode;
using ptx::Space;

namespace {

constexpr unsigned kMostStepsToLoad = 12;

/// Whether it is evidently an offset, and so neither a pointer nor the difference of two.
bool is_number(const DataFlow& flow, const ptx::Operand& operand) {
  if (!operand.is(OperandKind::Register)) return operand.is_literal();
  return std::ranges::all_of(flow.writers_of(operand.index),
                             [&](uint32_t position) {
                               return is_among(flow.at(position).opcode(), Opcode::Mul, Opcode::Shl,
                                               Opcode::Cvt);
                             }) &&
         !flow.writers_of(operand.index).empty();
}

/// The operand that an instruction adds a number to, or copies. Null if there is none.
const ptx::Operand* base_of(const DataFlow& flow, const ptx::Instruction& instruction) {
  const std::vector<ptx::Operand>& operands = instruction.operands;
  switch (instruction.opcode()) {
    case Opcode::Mov:
    case Opcode::Cvt:
    case Opcode::Cvta: return operands[0].is(OperandKind::Register) ? &operands[1] : nullptr;
    case Opcode::Mad: return &operands[3];
    case Opcode::Add:
      if (is_number(flow, operands[2])) return &operands[1];
      return is_number(flow, operands[1]) ? &operands[2] : nullptr;
    default: return nullptr;
  }
}

}  // namespace

std::optional<ptx::RegisterId> find_loaded_pointer(const DataFlow& flow,
                                                   const ptx::Instruction& instruction) {
  const ptx::Operand* address = instruction.address();
  if (address == nullptr || address->elements.size() != 1 || instruction.kind() == ptx::Class::Copy)
    return std::nullopt;
  const ptx::Operand* pointer = &address->elements.front();
  bool is_stepped = false;
  for (unsigned step = 0; step < kMostStepsToLoad; ++step) {
    if (pointer == nullptr || !pointer->is(OperandKind::Register)) break;
    // A loop may step it on. Any other writer but the first could give it another object's address.
    std::vector<uint32_t> writers = flow.writers_of(pointer->index);
    is_stepped |= std::erase_if(writers, [&](uint32_t position) {
                    const ptx::Operand* base = base_of(flow, flow.at(position));
                    return base != nullptr && base->is(OperandKind::Register) &&
                           base->index == pointer->index;
                  }) != 0;
    if (writers.size() != 1) break;
    const ptx::Instruction& writer = flow.at(writers.front());
    if (writer.opcode() == Opcode::Ld) {
      if (bits_of(writer.type()) != 64 ||
          (writer.space() == Space::Param && flow.routine().code.is_kernel) ||
          (is_stepped && flow.is_in_loop(writers.front())))
        break;
      return pointer->index;
    }
    pointer = base_of(flow, writer);
  }
  return std::nullopt;
}

Provenance::Provenance(const exec::Launch& launch, const exec::Routine& routine,
                       std::span<const BufferArgument> arguments)
    : launch_(launch),
      routine_(routine),
      arguments_(arguments),
      origins_(routine.code.registers.size(), kUnset) {
  find_local_arrays();
  for (const ptx::Operand& parameter : routine.code.parameters) {
    if (parameter.is(OperandKind::Register)) origins_[parameter.index] = kNumber;
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (const ptx::Instruction& instruction : routine.code.body) {
      size_t element = 0;
      instruction.for_each_written([&](ptx::RegisterId id) {
        const Origin origin = either(origins_[id], origin_of_result(instruction, element++));
        changed |= std::exchange(origins_[id], origin) != origin;
      });
    }
  }
}

/// A function's local arrays share one variable. The compiler forms each array's address with an
/// `add.u64` to that variable's own, and every other sum with `add.s64`.
void Provenance::find_local_arrays() {
  const ptx::Module& program = launch_.kernel->program();
  std::set<ptx::RegisterId> bases;
  const ptx::Variable* depot = nullptr;
  std::multimap<int64_t, const ptx::Instruction*> starts;
  for (const ptx::Instruction& instruction : routine_.code.body) {
    if (instruction.operands.size() < 2) continue;
    const ptx::Operand& source = instruction.operands[1];
    const bool is_base = source.is(OperandKind::Register) && bases.contains(source.index);
    if (source.is(OperandKind::Variable) &&
        program.variables[source.index].name.starts_with("__local_depot")) {
      depot = &program.variables[source.index];
      bases.insert(instruction.operands[0].index);
    } else if (is_base && instruction.opcode() == Opcode::Cvta) {
      bases.insert(instruction.operands[0].index);
    } else if (is_base && instruction.mnemonic->text == "add.u64" &&
               instruction.operands.back().is(OperandKind::Integer)) {
      starts.emplace(instruction.operands.back().value, &instruction);
    }
  }
  for (const auto& [start, instruction] : starts) {
    const auto next = starts.upper_bound(start);
    const uint64_t end = next == starts.end() ? depot->bytes : next->first;
    local_arrays_[instruction] = arrays_by_start_[uint64_t{depot->offset} + start] =
        intern({Space::Local, uint64_t{depot->offset} + start, end - start});
  }
}

const Object* Provenance::local_array_at(uint64_t offset) const {
  const auto after = arrays_by_start_.upper_bound(offset);
  if (after == arrays_by_start_.begin()) return nullptr;
  const Object& array = objects_[std::prev(after)->second];
  return offset - array.start < array.bytes ? &array : nullptr;
}

Provenance::Origin Provenance::intern(Object object) {
  const auto found = std::ranges::find(objects_, object);
  if (found != objects_.end()) return found - objects_.begin();
  objects_.push_back(std::move(object));
  return objects_.size() - 1;
}

Provenance::Origin Provenance::either(Origin a, Origin b) {
  if (a == kUnset || b == kUnset) return a == kUnset ? b : a;
  return a == b ? a : kUnknown;
}

Provenance::Origin Provenance::sum(Origin a, Origin b) {
  if (a == kUnset || b == kUnset) return kUnset;
  if (a == kNumber || b == kNumber) return a == kNumber ? b : a;
  return kUnknown;
}

Provenance::Origin Provenance::origin_of_variable(ptx::VariableId id) {
  const exec::Kernel& kernel = *launch_.kernel;
  const ptx::Variable& variable = kernel.program().variables[id];
  if (variable.space == Space::Local)
    return intern({Space::Local, variable.offset, variable.bytes});
  if (exec::AllocationRef storage = kernel.module().storage_of(id)) {
    return intern({Space::Global, storage->address, storage->size, storage});
  }
  for (const exec::SharedVariable& shared : kernel.shared_variables()) {
    if (shared.variable != id) continue;
    const uint64_t bytes = shared.bytes != 0 ? shared.bytes : launch_.dynamic_shared.count();
    return intern({Space::Shared, shared.address, bytes, nullptr, &shared});
  }
  return kUnknown;
}

/// OpenCL's `local` arguments lie one after another in the dynamic shared memory.
Provenance::Origin Provenance::origin_of_shared_argument(uint64_t start) {
  const exec::Kernel& kernel = *launch_.kernel;
  uint64_t end = kernel.dynamic_shared_address() + launch_.dynamic_shared.count();
  if (start < kernel.dynamic_shared_address() || start >= end) return kUnknown;
  for (const ptx::Operand& operand : routine_.code.parameters) {
    const ptx::Variable& parameter = kernel.program().variables[operand.index];
    if (parameter.pointee != Space::Shared || parameter.bytes != sizeof(uint64_t)) continue;
    uint64_t other = 0;
    std::memcpy(&other, &launch_.parameters[parameter.offset], sizeof other);
    if (other > start) end = std::min(end, other);
  }
  return intern({Space::Shared, start, end - start});
}

Provenance::Origin Provenance::origin_of_parameter(const ptx::Instruction& load, size_t element) {
  const ptx::Operand& address = load.operands[1];
  const ptx::Operand& base = address.elements.front();
  if (!routine_.code.is_kernel || !base.is(OperandKind::Variable) || bits_of(load.type()) != 64)
    return kNumber;
  const ptx::Variable& parameter = launch_.kernel->program().variables[base.index];
  const uint64_t offset = parameter.offset + address.value + element * sizeof(uint64_t);
  if (parameter.space != Space::Param || offset + sizeof(uint64_t) > launch_.parameters.size())
    return kNumber;
  uint64_t pointer = 0;
  std::memcpy(&pointer, &launch_.parameters[offset], sizeof pointer);
  if (parameter.pointee == Space::Shared) return origin_of_shared_argument(pointer);
  const auto buffer = std::ranges::find(arguments_, offset, &BufferArgument::parameter_offset);
  if (buffer != arguments_.end())
    return intern(
        {Space::Global, pointer, buffer->bytes, launch_.memory->find(pointer), nullptr, &*buffer});
  // A pointer to an object's end may also be the start of the next one.
  const exec::AllocationRef at = launch_.memory->find(pointer);
  const exec::AllocationRef before = launch_.memory->find(pointer - 1);
  const exec::AllocationRef& owner = at ? at : before;
  if (!owner) return kNumber;
  if ((before && before != owner) || owner->kind == exec::MemoryKind::Mapped) return kUnknown;
  return intern({Space::Global, owner->address, owner->size, owner});
}

Provenance::Origin Provenance::origin_of(const ptx::Operand& operand) {
  if (operand.is(OperandKind::Register)) return origins_[operand.index];
  if (operand.is(OperandKind::Variable)) return origin_of_variable(operand.index);
  const auto is_number = [&](const ptx::Operand& element) { return origin_of(element) == kNumber; };
  return std::ranges::all_of(operand.elements, is_number) ? kNumber : kUnknown;
}

Provenance::Origin Provenance::origin_of_result(const ptx::Instruction& instruction,
                                                size_t element) {
  if (const auto found = local_arrays_.find(&instruction); found != local_arrays_.end())
    return found->second;
  const auto source = [&](size_t index) { return origin_of(instruction.operands[index]); };
  const size_t count = instruction.operands.size();
  // Anything but a sum that is made from a pointer, such as a difference, may lead anywhere.
  const auto number_from = [&](size_t end) {
    Origin result = kNumber;
    for (size_t index = 1; index < end; ++index) result = sum(result, source(index));
    return result >= 0 ? kUnknown : result;
  };
  switch (instruction.opcode()) {
    case Opcode::Ld:
      return instruction.mnemonic->space == Space::Param ? origin_of_parameter(instruction, element)
                                                         : kNumber;
    case Opcode::Atom:
    case Opcode::Setp: return kNumber;
    case Opcode::Mov:
    case Opcode::Cvta:
      return instruction.operands[0].is(OperandKind::Register) ? source(1) : number_from(count);
    case Opcode::Add: return sum(source(1), source(2));
    case Opcode::Sub: return instruction.operands[2].is_literal() ? source(1) : number_from(count);
    case Opcode::Mad: return sum(number_from(3), source(3));
    case Opcode::Selp: return either(source(1), source(2));
    default: return number_from(count);
  }
}

const Object* Provenance::object_of(const ptx::Instruction& instruction, Space space) {
  if (space == Space::Const) space = Space::Global;
  for (const ptx::Operand& operand : instruction.operands) {
    if (!operand.is(OperandKind::Address) || operand.elements.size() != 1) continue;
    const Origin origin = origin_of(operand.elements.front());
    if (origin >= 0 && objects_[origin].space == space) return &objects_[origin];
    // Only a copy has a second address that is in another space.
    if (instruction.effects().kind != ptx::Class::Copy || instruction.effects().is_bulk) break;
  }
  return nullptr;
}

}  // namespace warpglass::check
