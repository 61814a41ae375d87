#include "check/bounds/bounds_checker.h"

#include <fmt/core.h>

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

}  // namespace

const Object* BoundsChecker::object_of(const exec::Op& op, Space space) {
  std::unique_ptr<Provenance>& provenance = provenance_[op.routine];
  if (!provenance)
    provenance = std::make_unique<Provenance>(context_.launch, context_.routine_of(op));
  return provenance->object_of(*op.instruction, space);
}

BoundsChecker::Range BoundsChecker::range_around(exec::Warp& warp, const exec::Access& access,
                                                 const Object* object, uint64_t address) const {
  if (is_in_allocation(access.space)) {
    const exec::Allocation* found =
        warp.block().find_allocation(object != nullptr ? object->start : address);
    if (found == nullptr || (found->read_only && access.kind != exec::AccessKind::Load)) return {};
    return {found->address, found->size};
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

Finding BoundsChecker::describe_stray(exec::Warp& warp, const exec::Access& access,
                                      const Object* object, uint64_t address) const {
  Finding finding{.advice = kIndexAdvice};
  const auto beside = [&](uint64_t start, uint64_t size, const std::string& name) {
    finding.message = fmt::format("{} {}", relation(address, access.bytes, start, size), name);
  };
  const Range range = range_around(warp, access, object, address);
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
    if (intended == nullptr || intended->contains(address, access.bytes)) {
      finding.message = fmt::format("at {:#x} is {}", address, memory.describe(address));
      if (intended != nullptr || !memory.is_device_address(address)) {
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

LaneMask BoundsChecker::check(exec::Warp& warp, const exec::Op& op, const exec::Access& access,
                              SiteId site, const Object* object) {
  const uint64_t misalignment = alignment_of(op, access) - 1;
  Range range =
      range_around(warp, access, object, access.addresses[exec::first_lane(access.lanes)]);
  const auto is_inside = [&](uint64_t address) {
    return address - range.start < range.bytes &&
           (op.may_be_widened || access.bytes <= range.bytes - (address - range.start));
  };
  LaneMask valid = access.lanes;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    if (is_inside(address) && (address & misalignment) == 0) [[likely]]
      continue;
    range = range_around(warp, access, object, address);
    if (is_inside(address) && (address & misalignment) == 0) continue;

    valid &= ~exec::lane_bit(lane);
    const auto report = [&](Kind kind, auto describe_fault) {
      context_.findings.add({kind, &op, 0}, [&] {
        Finding finding = describe_fault();
        finding.event = context_.event(warp, op, lane, context_.sites[site].action());
        finding.message = fmt::format("{} {}", finding.event.action, finding.message);
        return finding;
      });
    };
    const exec::Memory& memory = *context_.launch.memory;
    const bool may_be_freed =
        is_in_allocation(access.space) && range.bytes == 0 && !memory.find(address);
    if (const exec::AllocationRef freed = may_be_freed ? memory.find_freed(address) : nullptr) {
      report(Kind::UseAfterFree, [&] {
        return Finding{.message = fmt::format("is in {} that has been freed", describe(*freed)),
                       .advice = "free it only after the last work that uses it",
                       .allocation = freed};
      });
    } else if (is_inside(address)) {
      report(Kind::Misaligned, [&] {
        return Finding{
            .message = fmt::format("is at address {:#x}, which is no multiple of {}", address,
                                   access.bytes),
            .advice = "a pointer that is cast to a wider type must be aligned to that type's size",
            .allocation = is_in_allocation(access.space) ? memory.find(address) : nullptr};
      });
    } else {
      report(Kind::OutOfBounds, [&] { return describe_stray(warp, access, object, address); });
    }
  }
  return valid;
}

}  // namespace warpglass::check
