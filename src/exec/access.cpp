#include "exec/access.h"

#include <algorithm>

#include "exec/address_map.h"
#include "exec/overruns.h"
#include "exec/vector_path.h"
#include "exec/window.h"

namespace warpglass::exec {
namespace {

using ptx::Space;

constexpr uint64_t kMostRanks = 16;

std::string describe_access(Space space, AccessKind kind, uint64_t address, uint64_t bytes) {
  constexpr std::array kVerbs = {"read", "write", "atomic update"};
  const std::string_view name = space == Space::Argument ? "local" : ptx::name_of(space);
  return fmt::format("{} of {} byte{} at {} address {:#x}", kVerbs[static_cast<size_t>(kind)],
                     bytes, bytes == 1 ? "" : "s", name, address);
}

std::string describe_bounds(Warp& warp, Space space, uint64_t address) {
  const Block& block = warp.block();
  switch (space) {
    case Space::Shared:
      return fmt::format("but the block's {} bytes of shared memory lie from {:#x} to {:#x}",
                         block.shared_end() - kReservedSharedBytes, kReservedSharedBytes,
                         block.shared_end());
    case Space::Local:
    case Space::Argument:
      return fmt::format("but the thread has {} bytes of local memory", warp.frame().stack_top);
    case Space::Param:
      return fmt::format("but the kernel has {} bytes of parameters, which are read-only",
                         block.launch().parameters.size());
    default: return block.launch().memory->describe(address);
  }
}

/// Where an access outside every object goes, unless it is a fault.
std::byte* let_pass(Warp& warp, const Op& op, const Overrun& overrun) {
  const auto describe = [&] {
    return fmt::format("out-of-bounds {}, {}",
                       describe_access(overrun.space, overrun.kind, overrun.address, overrun.bytes),
                       describe_bounds(warp, overrun.space, overrun.address));
  };
  const Launch& launch = warp.block().launch();
  const uint64_t rank = overrun.address >> kSharedRankShift;
  if (overrun.space == Space::Shared && launch.has_explicit_cluster && rank != 0 &&
      rank < kMostRanks) {
    warp.fault(
        FaultKind::Trap, op, overrun.lane,
        fmt::format("{}, which is in block {} of a cluster of {}",
                    describe_access(overrun.space, overrun.kind, overrun.address, overrun.bytes),
                    rank, launch.cluster.count()));
  }
  const Controls& controls = *launch.controls;
  const bool is_mistake = !only_completes_word(warp, op, overrun);
  std::byte* const host = is_mistake && controls.strict ? nullptr : place_for(warp, op, overrun);
  if (host == nullptr) {
    // That is what a GPU reports for a negative shared address.
    const bool is_negative =
        overrun.space == Space::Shared && overrun.address > INT32_MAX && !controls.strict;
    warp.fault(is_negative ? FaultKind::IllegalInstruction : FaultKind::IllegalAddress, op,
               overrun.lane, describe());
  }
  if (is_mistake && controls.warn && is_first_overrun_of_line(warp, op)) {
    controls.warn(
        warp.describe(op, overrun.lane, describe()) +
        "\n  A GPU would not notice it, so the kernel goes on; --strict makes it a fault");
  }
  return host;
}

Block& owner_of(Warp& warp, Block* named) { return named != nullptr ? *named : warp.block(); }

Window window_for(Warp& warp, const Op& op, const Access& access, uint64_t address) {
  return access.space == Space::Shared
             ? shared_window(owner_of(warp, access.owner))
             : window_around(warp, op, access.space, access.kind, address);
}

/// Gives every lane a place as if all were in the window, and says whether they are, aligned.
void place_in_window(const Window& window, const Access& access, uint32_t alignment,
                     PerLane<std::byte*>& hosts, bool& all_fit) {
  const uint64_t start = window.start;
  const uint64_t last = window.bytes - access.bytes;
  const uint64_t misalignment = alignment - 1;
  const uint32_t lane_stride = window.lane_stride;
  const auto host = reinterpret_cast<uintptr_t>(window.host);
  const uint64_t* const addresses = access.addresses.data();
  uint64_t strays = 0;
#pragma GCC ivdep
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const uint64_t offset = addresses[lane] - start;
    strays |= (addresses[lane] & misalignment) | ((offset | (last - offset)) >> 63);
    hosts[lane] = reinterpret_cast<std::byte*>(host + offset + uint64_t{lane * lane_stride});
  }
  all_fit = strays == 0;
}

/// The usual case, in a few vector operations.
bool resolve_whole_warp(Warp& warp, const Op& op, const Access& access, uint32_t alignment,
                        PerLane<std::byte*>& hosts) {
  static const auto place = OnVectorPath<place_in_window>::choose();
  const Window window = window_for(warp, op, access, access.addresses[0]);
  bool all_fit = false;
  if (window.bytes >= access.bytes) place(window, access, alignment, hosts, all_fit);
  return all_fit;
}

void resolve_in_space(Warp& warp, const Op& op, const Access& access, uint32_t alignment,
                      PerLane<std::byte*>& hosts) {
  LaneMask lanes = access.lanes;
  if (warp.observer() != nullptr) {
    lanes &= warp.observer()->on_access(warp, op, access);
    for (const unsigned lane : each_lane(access.lanes & ~lanes))
      hosts[lane] = scratch_for(access.kind);
  }
  Access allowed = access;
  allowed.lanes = lanes;
  resolve_unobserved(warp, op, allowed, alignment, hosts);
}

/// Takes shared addresses apart, and makes one access for each block that they fall in.
void resolve_by_owner(Warp& warp, const Op& op, const Access& access, uint32_t alignment,
                      PerLane<std::byte*>& hosts) {
  Block& block = warp.block();
  if (access.space != Space::Shared || block.launch().cluster.count() == 1)
    return resolve_in_space(warp, op, access, alignment, hosts);
  const bool reaches_cluster = op.instruction->effects().reaches_cluster;
  for (LaneMask left = access.lanes; left != 0;) {
    const uint64_t leader = access.addresses[first_lane(left)];
    const auto [owner, offset] = block.locate_shared(leader, reaches_cluster);
    PerLane<uint64_t> offsets;
    LaneMask together = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      offsets[lane] = access.addresses[lane] - (leader - offset);
      together |= (access.addresses[lane] ^ leader) <= kSharedOffsetMask ? lane_bit(lane) : 0;
    }
    resolve_in_space(warp, op,
                     {Space::Shared, access.kind, access.bytes, together & left, offsets,
                      &owner == &block ? nullptr : &owner},
                     alignment, hosts);
    left &= ~together;
  }
}

}  // namespace

std::byte* scratch_for(AccessKind kind) {
  alignas(kMaxAccessBytes) thread_local std::array<std::array<std::byte, kMaxAccessBytes>, 3>
      buffers;
  auto& buffer = buffers[static_cast<size_t>(kind)];
  buffer.fill(std::byte{0});
  return buffer.data();
}

std::byte* resolve_shared(Warp& warp, const Op& op, Block& owner, AccessKind kind, unsigned lane,
                          Range range) {
  if (range.address >= owner.shared_start() && range.address <= owner.shared_end() &&
      range.bytes <= owner.shared_end() - range.address)
    return owner.shared() + range.address;
  // Every block of a launch has the same bounds.
  const std::byte* const own =
      let_pass(warp, op, {Space::Shared, kind, lane, range.address, range.bytes});
  return owner.shared() + (own - warp.block().shared());
}

std::byte* resolve_range(Warp& warp, const Op& op, Space space, AccessKind kind, unsigned lane,
                         uint64_t address, uint64_t bytes) {
  if (space == Space::Generic) {
    space = space_of(address);
    address -= window_of(space);
  }
  if (space == Space::Shared) {
    const auto [owner, offset] =
        warp.block().locate_shared(address, op.instruction->effects().reaches_cluster);
    return resolve_shared(warp, op, owner, kind, lane, {offset, bytes});
  }
  const Window window = window_around(warp, op, space, kind, address);
  const uint64_t offset = address - window.start;
  if (offset <= window.bytes && bytes <= window.bytes - offset && window.host != nullptr)
      [[likely]] {
    return window.host + offset + size_t{lane} * window.lane_stride;
  }
  if (window_of(space) == 0 && window.bytes != 0) {
    // A long copy may span adjacent mappings.
    if (std::byte* host = warp.block().launch().memory->host_pointer(address, bytes)) return host;
  }
  return let_pass(warp, op, {space, kind, lane, address, bytes});
}

void resolve_unobserved(Warp& warp, const Op& op, const Access& access, uint32_t alignment,
                        PerLane<std::byte*>& hosts) {
  if (access.lanes == kAllLanes && resolve_whole_warp(warp, op, access, alignment, hosts)) return;
  Window window;
  for (const unsigned lane : each_lane(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    if ((address & (alignment - 1)) != 0) [[unlikely]] {
      warp.fault(FaultKind::MisalignedAddress, op, lane,
                 fmt::format("misaligned {}, which is no multiple of {}",
                             describe_access(access.space, access.kind, address, access.bytes),
                             alignment));
    }
    const uint64_t offset = address - window.start;
    if (offset < window.bytes && access.bytes <= window.bytes - offset) [[likely]] {
      hosts[lane] = window.host + offset + size_t{lane} * window.lane_stride;
      continue;
    }
    hosts[lane] =
        access.space == Space::Shared
            ? resolve_shared(warp, op, owner_of(warp, access.owner), access.kind, lane,
                             {address, access.bytes})
            : resolve_range(warp, op, access.space, access.kind, lane, address, access.bytes);
    window = window_for(warp, op, access, address);
  }
}

PerLane<std::byte*> resolve(Warp& warp, const Op& op, Space space, AccessKind kind,
                            const PerLane<uint64_t>& addresses, LaneMask lanes, uint32_t bytes,
                            uint32_t alignment) {
  if (alignment == 0) alignment = bytes;
  PerLane<std::byte*> hosts;
  if (space != Space::Generic) {
    resolve_by_owner(warp, op, {space, kind, bytes, lanes, addresses}, alignment, hosts);
    return hosts;
  }
  while (lanes != 0) {
    const Space actual = space_of(addresses[first_lane(lanes)]);
    PerLane<uint64_t> within{};
    LaneMask together = 0;
    for (const unsigned lane : each_lane(lanes)) {
      if (space_of(addresses[lane]) != actual) continue;
      together |= lane_bit(lane);
      within[lane] = addresses[lane] - window_of(actual);
    }
    resolve_by_owner(warp, op, {actual, kind, bytes, together, within}, alignment, hosts);
    lanes &= ~together;
  }
  return hosts;
}

}  // namespace warpglass::exec
