#include "check/bounds/bounds_checker.h"

#include <fmt/core.h>

#include <cstring>

#include "exec/address_map.h"

namespace warpglass::check {
namespace {

using exec::LaneMask;
using ptx::Space;

constexpr const char* kIndexAdvice =
    "check the index against the size; a grid often has more threads than there are elements";

/// "4 bytes past the end of", for an access that is not wholly inside the range.
std::string relation(uint64_t address, uint64_t bytes, uint64_t start, uint64_t size) {
  const auto offset = static_cast<int64_t>(address - start);
  const auto count = [](uint64_t number) {
    return fmt::format("{} byte{}", number, number == 1 ? "" : "s");
  };
  if (offset < 0) return fmt::format("starts {} before", count(-offset));
  if (address - start < size)
    return fmt::format("runs {} over the end of", count(offset + bytes - size));
  return address - start == size ? "is just past the end of"
                                 : fmt::format("is {} past the end of", count(offset - size));
}

/// Images and partial asynchronous copies have alignments of their own, which the executor checks.
uint64_t alignment_of(const exec::Op& op, const exec::Access& access) {
  const bool is_image = op.instruction->effects().proxy == ptx::Proxy::Texture;
  return is_image || !std::has_single_bit(access.bytes) ? 1 : access.bytes;
}

/// For an address whose origin is not known: an OpenCL argument in the same allocation, if there
/// are such and none of them allows the access.
std::optional<Object> forbidding_argument(const LaunchContext& context, const exec::Allocation& hit,
                                          exec::AccessKind kind, uint64_t address, uint64_t bytes) {
  std::optional<Object> nearest;
  for (const BufferArgument& buffer : context.arguments) {
    uint64_t start = 0;
    std::memcpy(&start, &context.launch.parameters[buffer.parameter_offset], sizeof start);
    if (!hit.contains(start, 1)) continue;
    const bool holds = start <= address && address + bytes <= start + buffer.bytes;
    if (holds && (kind == exec::AccessKind::Load || buffer.may_write) &&
        (kind == exec::AccessKind::Store || buffer.may_read))
      return std::nullopt;
    if (holds || !nearest)
      nearest = Object{Space::Global, start, buffer.bytes, nullptr, nullptr, &buffer};
  }
  if (nearest) nearest->allocation = context.launch.memory->find(nearest->start);
  return nearest;
}

}  // namespace

BoundsChecker::Origins::Origins(LaunchContext& context)
    : context_(context),
      provenance_(context.kernel().routines().size()),
      pointers_(provenance_.size()) {}

BoundsChecker::Origin BoundsChecker::Origins::of(const exec::Op& op, Space space) {
  const exec::Routine& routine = context_.routine_of(op);
  std::unique_ptr<Provenance>& provenance = provenance_[op.routine];
  if (!provenance) {
    provenance = std::make_unique<Provenance>(context_.launch, routine, context_.arguments);
    pointers_[op.routine].resize(routine.code.registers.size());
    for (const ptx::Instruction& instruction : routine.code.body) {
      if (const auto pointer = find_loaded_pointer(context_.code.flow_of(op), instruction))
        pointers_[op.routine][*pointer] = true;
    }
  }
  if (const Object* object = provenance->object_of(*op.instruction, space)) return {object};
  if (space == Space::Argument) return {};
  return {nullptr, find_loaded_pointer(context_.code.flow_of(op), *op.instruction)};
}

std::optional<Object> BoundsChecker::Origins::local_array_at(const exec::Frame& frame,
                                                             uint64_t address) const {
  const exec::Frame* owner = &frame;
  while (owner->caller != nullptr && address < owner->stack_base) owner = owner->caller;
  const Provenance* provenance = provenance_[owner->routine->ops.front().routine].get();
  const Object* array =
      provenance != nullptr ? provenance->local_array_at(address - owner->stack_base) : nullptr;
  if (array == nullptr) return std::nullopt;
  return Object{Space::Local, array->start + owner->stack_base - frame.stack_base, array->bytes};
}

void BoundsChecker::after_load(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  op.instruction->for_each_written([&](ptx::RegisterId id) {
    if (!origins_.is_pointer(op, id)) return;
    exec::PerLane<uint64_t>& pointers = warps_[warp.index()][{&warp.frame(), id}];
    const uint64_t* loaded = warp.lanes<uint64_t>(warp.frame().routine->slots[id]);
    for (const unsigned lane : exec::each_lane(lanes)) pointers[lane] = loaded[lane];
  });
}

BoundsChecker::Range BoundsChecker::range_around(const Attempt& access,
                                                 const Object* object) const {
  exec::Warp& warp = access.warp;
  const uint64_t address = access.address;
  if (is_in_allocation(access.space)) {
    const exec::Allocation* found =
        warp.block().find_allocation(object != nullptr ? object->start : address);
    const bool writes = access.kind != exec::AccessKind::Load;
    if (found == nullptr || (found->read_only && writes)) return {};
    if (object == nullptr || object->buffer == nullptr) return {found->address, found->size, found};
    const bool is_allowed = (!writes || object->buffer->may_write) &&
                            (access.kind == exec::AccessKind::Store || object->buffer->may_read);
    return {object->start, is_allowed ? object->bytes : 0, found};
  }
  if (is_stack(access.space)) {
    return object != nullptr ? Range{warp.frame().stack_base + object->start, object->bytes}
                             : Range{0, warp.frame().stack_top};
  }
  if (access.space == Space::Param) {
    return {0, access.kind == exec::AccessKind::Load ? context_.launch.parameters.size() : 0};
  }
  if (object != nullptr) return {object->start, object->bytes};
  // No variable names the dynamic shared memory that OpenCL's `local` arguments are in.
  const Range dynamic{context_.kernel().dynamic_shared_address(),
                      context_.launch.dynamic_shared.count()};
  if (address - dynamic.start < dynamic.bytes) return dynamic;
  const exec::SharedVariable* variable = context_.shared_variable_at(address);
  if (variable != nullptr) return {variable->address, context_.size_of(*variable)};
  // The toolkit's own code uses the reserved start; a kernel with no variables may use the rest.
  const exec::Block& block = warp.block();
  const uint32_t end = context_.kernel().shared_variables().empty() ? block.shared_end()
                                                                    : exec::kReservedSharedBytes;
  return {block.shared_start(), end - block.shared_start()};
}

Finding BoundsChecker::describe_stray(const Attempt& access, const Object* object) const {
  const uint64_t address = access.address;
  Finding finding{.advice = kIndexAdvice};
  const auto beside = [&](uint64_t start, uint64_t size, const std::string& name) {
    finding.message = fmt::format("{} {}", relation(address, access.bytes, start, size), name);
  };
  const Range range = range_around(access, object);
  if (is_stack(access.space)) {
    beside(range.start, range.bytes,
           fmt::format(object != nullptr ? fmt::runtime("a {}-byte local variable")
                                         : fmt::runtime("the thread's {} bytes of local memory"),
                       range.bytes));
  } else if (access.space == Space::Param) {
    finding.message =
        fmt::format("is outside the kernel's {} bytes of parameters, which are read-only",
                    context_.launch.parameters.size());
  } else if (access.space == Space::Shared) {
    const exec::SharedVariable* variable =
        object != nullptr ? object->shared_variable : context_.shared_variable_at(address);
    const std::string unnamed = object != nullptr
                                    ? fmt::format("a {}-byte local argument", object->bytes)
                                    : "the block's shared memory";
    beside(range.start, range.bytes, variable != nullptr ? context_.describe(*variable) : unnamed);
    if (variable != nullptr && variable->bytes == 0) {
      finding.advice =
          "check the index, and the launch's third argument, which gives the size in bytes";
    }
  } else {
    const exec::Memory& memory = *context_.launch.memory;
    const exec::AllocationRef hit = memory.find(address);
    finding.allocation = object != nullptr ? object->allocation : hit;
    const exec::Allocation* intended = finding.allocation.get();
    if (object != nullptr && object->buffer != nullptr && intended != nullptr &&
        intended->contains(address, access.bytes)) {
      beside(object->start, object->bytes, fmt::format("a {}-byte sub-buffer", object->bytes));
      if (Range{object->start, object->bytes}.holds(address, access.bytes)) {
        finding.message = fmt::format("is in a buffer that was created with CL_MEM_{}_ONLY",
                                      object->buffer->may_read ? "READ" : "WRITE");
        finding.advice = "create the buffer with CL_MEM_READ_WRITE";
      }
    } else if (intended == nullptr || intended->contains(address, access.bytes)) {
      finding.message = fmt::format("at {:#x} is {}", address, memory.describe(address));
      if (!hit && memory.find_on_any_device(address)) {
        finding.allocation = memory.find_on_any_device(address);
        finding.advice =
            "launch on the device that holds the memory, or give this one access to it";
      } else if (intended != nullptr || !memory.is_device_address(address)) {
        finding.advice =
            "pass the kernel writable memory from cudaMalloc, cudaMallocManaged or cudaMallocHost";
      }
    } else {
      beside(intended->address, intended->size, describe(*intended));
      if (hit && hit != finding.allocation) finding.message += ", and lands in " + describe(*hit);
    }
  }
  return finding;
}

/// The object that a loaded pointer is for, unless that may be the one that the access has hit.
std::optional<Object> BoundsChecker::object_at(const Attempt& attempt, uint64_t pointer,
                                               const Range& hit) const {
  if (attempt.space == Space::Local) {
    if (exec::space_of(pointer) != Space::Local) return std::nullopt;
    const exec::Frame& frame = attempt.warp.frame();
    // The end of one array is the start of the next, so the side of the access decides.
    const uint64_t inside = pointer - exec::kLocalWindow;
    auto array = origins_.local_array_at(frame, attempt.address < inside ? inside - 1 : inside);
    if (!array || Range{frame.stack_base + array->start, array->bytes}.holds(
                      attempt.address, attempt.op.may_be_widened ? 1 : attempt.bytes))
      return std::nullopt;
    return array;
  }
  if (attempt.space == Space::Shared) {
    if (exec::space_of(pointer) != Space::Shared) return std::nullopt;
    pointer &= exec::kSharedOffsetMask;
  }
  if (pointer - hit.start <= hit.bytes) return std::nullopt;
  if (attempt.space == Space::Shared) {
    const exec::SharedVariable* variable = context_.shared_variable_at(pointer);
    if (variable == nullptr || pointer - variable->address >= context_.size_of(*variable))
      return std::nullopt;
    return Object{Space::Shared, variable->address, context_.size_of(*variable), nullptr, variable};
  }
  // Mappings that lie side by side make up one object.
  exec::AllocationRef owner = context_.launch.memory->find(pointer);
  if (!owner || owner->kind == exec::MemoryKind::Mapped) return std::nullopt;
  return Object{Space::Global, owner->address, owner->size, owner};
}

template <class Describe>
void BoundsChecker::report(const Attempt& attempt, Kind kind, Describe describe) {
  context_.findings.add({kind, &attempt.op, 0}, [&] {
    Finding finding = describe();
    finding.event = context_.event(attempt.warp, attempt.op, attempt.lane,
                                   context_.sites[attempt.site].action());
    finding.message = fmt::format("{} {}", finding.event.action, finding.message);
    return finding;
  });
}

bool BoundsChecker::report_outside(const Attempt& attempt, const Object* object) {
  const exec::Memory& memory = *context_.launch.memory;
  const bool may_be_freed = is_in_allocation(attempt.space) &&
                            range_around(attempt, object).bytes == 0 &&
                            !memory.find(attempt.address);
  if (const exec::AllocationRef freed =
          may_be_freed ? memory.find_freed(attempt.address) : nullptr) {
    report(attempt, Kind::UseAfterFree, [&] {
      return Finding{.message = fmt::format("is in {} that has been freed", describe(*freed)),
                     .advice = "free it only after the last work that uses it",
                     .allocation = freed};
    });
    return false;
  }
  report(attempt, Kind::OutOfBounds, [&] { return describe_stray(attempt, object); });
  const exec::Block& block = attempt.warp.block();
  const Range live = attempt.space == Space::Shared
                         ? Range{block.shared_start(), block.shared_end() - block.shared_start()}
                         : range_around(attempt, nullptr);
  return live.holds(attempt.address, attempt.bytes);
}

BoundsChecker::Verdict BoundsChecker::check(exec::Warp& warp, const exec::Op& op,
                                            const exec::Access& access, const Runs& runs,
                                            SiteId site, const Origin& origin) {
  const uint64_t misalignment = alignment_of(op, access) - 1;
  Attempt attempt{warp, op, access.space,          access.kind,
                  site, 0,  runs.begin()->address, access.bytes};
  Range range = range_around(attempt, origin.object);
  const exec::PerLane<uint64_t>* pointers = nullptr;
  if (origin.loaded_pointer)
    pointers = &warps_[warp.index()][{&warp.frame(), *origin.loaded_pointer}];
  const bool may_be_in_argument = !context_.arguments.empty() && origin.object == nullptr &&
                                  access.space == Space::Global &&
                                  op.instruction->effects().proxy != ptx::Proxy::Texture;
  const auto argument_against = [&](uint64_t address, uint64_t bytes) {
    return may_be_in_argument && range.allocation != nullptr
               ? forbidding_argument(context_, *range.allocation, access.kind, address, bytes)
               : std::nullopt;
  };
  bool is_valid = true;
  for (const Run& run : runs) {
    is_valid &= range.holds(run.address, run.span) && (run.address & misalignment) == 0;
    if (may_be_in_argument) is_valid = is_valid && !argument_against(run.address, run.span);
  }
  std::pair<uint64_t, uint64_t> last;
  for (const unsigned lane : exec::each_lane(pointers != nullptr ? access.lanes : 0)) {
    attempt.address = access.addresses[lane];
    const std::pair next((*pointers)[lane], access.space == Space::Local ? attempt.address : 0);
    if (std::exchange(last, next) != next)
      is_valid = is_valid && !object_at(attempt, next.first, range);
  }
  if (is_valid) [[likely]]
    return {access.lanes, 0, range.allocation};

  Verdict verdict;
  const uint32_t needed = op.may_be_widened ? 1 : access.bytes;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    attempt.lane = lane;
    attempt.address = access.addresses[lane];
    if (!range.holds(attempt.address, needed)) range = range_around(attempt, origin.object);
    std::optional<Object> meant =
        pointers != nullptr ? object_at(attempt, (*pointers)[lane], range) : std::nullopt;
    if (!meant) meant = argument_against(attempt.address, needed);
    const bool is_aligned = (attempt.address & misalignment) == 0;
    if (meant || !range.holds(attempt.address, needed)) {
      if (report_outside(attempt, meant ? &*meant : origin.object) && is_aligned)
        verdict.strays |= exec::lane_bit(lane);
    } else if (is_aligned) {
      verdict.valid |= exec::lane_bit(lane);
    } else {
      report(attempt, Kind::Misaligned, [&] {
        return Finding{
            .message = fmt::format("is at address {:#x}, which is no multiple of {}",
                                   attempt.address, access.bytes),
            .advice = "a pointer that is cast to a wider type must be aligned to that type's size",
            .allocation = range.allocation != nullptr ? without_bytes(*range.allocation) : nullptr};
      });
    }
  }
  return verdict;
}

bool BoundsChecker::check(exec::Warp& warp, const exec::Op& op, const exec::RangeAccess& access,
                          SiteId site, const Origin& origin) {
  Range range;
  bool may_be_made = true;
  for (const auto [address, bytes] : access.ranges) {
    if (bytes == 0 || range.holds(address, bytes)) continue;
    const Attempt attempt{warp, op, access.space, access.kind, site, access.lane, address, bytes};
    range = range_around(attempt, origin.object);
    const bool spans_mappings = range.allocation != nullptr &&
                                context_.launch.memory->host_pointer(address, bytes) != nullptr &&
                                range.allocation->kind == exec::MemoryKind::Mapped;
    if (!range.holds(address, bytes) && !spans_mappings)
      may_be_made &= report_outside(attempt, origin.object);
  }
  return may_be_made;
}

}  // namespace warpglass::check
