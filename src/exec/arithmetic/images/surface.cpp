#include <atomic>
#include <cstring>

#include "exec/arithmetic/arithmetic.h"
#include "exec/arithmetic/families.h"
#include "exec/arithmetic/images/filter.h"

// `suld`, `sust` and `sured`.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;

enum class OutOfRange { Trap, Clamp, Zero };

struct SurfaceAccess {
  ImageOperand image;
  AccessKind kind{};
  /// Whether x counts texels and values are converted (`.p`), or it counts bytes (`.b`).
  bool is_formatted = false;
  OutOfRange out_of_range{};
  uint32_t element_bytes = 0;
  std::vector<Slot> registers;
  AtomicUpdate update = nullptr;
  bool compares_as_format = false;
};

/// Where the lane's access starts, or nothing if it is to be dropped.
std::optional<uint64_t> locate(Warp& warp, const Op& op, const Image& image, unsigned lane,
                               uint32_t bytes) {
  const auto& access = op.details_as<SurfaceAccess>();
  const auto read = [&](Slot slot) -> int64_t { return warp.lanes<int32_t>(slot)[lane]; };
  const auto& [x, y, z] = access.image.coordinates;
  const bool is_layered = access.image.geometry.is_layered;
  const int64_t offset = access.is_formatted ? read(x) * bytes : read(x);
  if (offset % bytes != 0) {
    warp.fault(FaultKind::MisalignedAddress, op, lane,
               fmt::format("a surface access of {} bytes is at x = {}; x counts bytes, not texels",
                           bytes, offset));
  }
  const std::array<int64_t, 3> wanted = {offset / bytes, read(y),
                                         is_layered ? read(access.image.layer) & 0xffff : read(z)};
  const std::array<int64_t, 3> limits = {int64_t{image.size_at(0, 0)} * image.texel_bytes() / bytes,
                                         image.size_at(0, 1),
                                         is_layered ? image.layers : image.size_at(0, 2)};
  std::array<int64_t, 3> nearest{};
  for (unsigned axis = 0; axis < nearest.size(); ++axis) {
    nearest[axis] = std::max<int64_t>(std::min(wanted[axis], limits[axis] - 1), 0);
  }
  if (nearest != wanted || limits[0] == 0) {
    if (access.out_of_range == OutOfRange::Trap) {
      warp.fault(
          FaultKind::IllegalAddress, op, lane,
          fmt::format("out-of-bounds surface access at ({}, {}, {}), but the surface has {} bytes "
                      "by {} by {}",
                      offset, wanted[1], wanted[2], limits[0] * bytes, limits[1], limits[2]));
    }
    if (access.out_of_range == OutOfRange::Zero || limits[0] == 0) return std::nullopt;
  }
  return row_address(image, 0, nearest[1], nearest[2]) + nearest[0] * bytes;
}

template <class T>
void reduce(AtomicUpdate update, std::byte* memory, T operand, T bias = 0) {
  const std::atomic_ref target(*reinterpret_cast<T*>(memory));
  T old = target.load();
  while (!target.compare_exchange_weak(
      old, update(old ^ bias, operand ^ bias, ptx::Space::Global) ^ bias)) {
  }
}

void store_formatted(const Warp& warp, const SurfaceAccess& access, const Image& image,
                     unsigned lane, std::byte* memory) {
  const uint32_t bytes = bytes_of(image.type);
  for (size_t channel = 0; channel < image.channels; ++channel) {
    const bool is_given = channel < access.registers.size();
    const uint32_t value =
        is_given ? stored_channel(image.type, warp.lanes<uint32_t>(access.registers[channel])[lane])
                 : 0;
    std::memcpy(memory + channel * bytes, &value, bytes);
  }
}

/// `memory` is null for an access that is out of range.
void transfer(const Warp& warp, const SurfaceAccess& access, const Image& image, unsigned lane,
              std::byte* memory) {
  const uint32_t bytes = access.element_bytes;
  const size_t register_bytes = bytes == 8 ? 8 : 4;
  if (access.kind == AccessKind::Store && access.is_formatted) {
    return store_formatted(warp, access, image, lane, memory);
  }
  for (size_t i = 0; i < access.registers.size(); ++i) {
    std::byte* const in_register =
        warp.lanes<std::byte>(access.registers[i]) + lane * register_bytes;
    uint64_t value = 0;
    if (access.kind == AccessKind::Load) {
      if (memory != nullptr) std::memcpy(&value, memory + i * bytes, bytes);
      std::memcpy(in_register, &value, register_bytes);
    } else if (access.kind == AccessKind::Store) {
      std::memcpy(memory + i * bytes, in_register, bytes);
    } else {
      std::memcpy(&value, in_register, bytes);
      // Flipping the sign bits makes an unsigned comparison a signed one.
      const uint32_t bias =
          access.compares_as_format && image.type == ChannelType::S32 ? 1U << 31 : 0;
      bytes == 8 ? reduce<uint64_t>(access.update, memory, value)
                 : reduce<uint32_t>(access.update, memory, value, bias);
    }
  }
}

void execute(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& access = op.details_as<SurfaceAccess>();
  while (lanes != 0) {
    const LaneMask group = lanes_sharing(warp, access.image.object, lanes);
    lanes &= ~group;
    const Image image = object_at(warp, op, access.image.object, first_lane(group)).image;
    const bool stores_texels = access.is_formatted && access.kind == AccessKind::Store;
    const uint32_t bytes =
        stores_texels ? image.texel_bytes() : access.element_bytes * access.registers.size();
    PerLane<uint64_t> addresses{};
    LaneMask inside = 0;
    for (const unsigned lane : each_lane(group)) {
      const std::optional<uint64_t> address = locate(warp, op, image, lane, bytes);
      addresses[lane] = address.value_or(0);
      if (address) inside |= lane_bit(lane);
      if (!address && access.kind == AccessKind::Load) transfer(warp, access, image, lane, nullptr);
    }
    if (inside == 0) continue;
    const PerLane<std::byte*> memory =
        resolve(warp, op, ptx::Space::Global, access.kind, addresses, inside, bytes,
                access.kind == AccessKind::Atomic ? bytes : 1);
    for (const unsigned lane : each_lane(inside)) transfer(warp, access, image, lane, memory[lane]);
  }
}

}  // namespace

Handler decode_surface_access(Decoder& decoder) {
  const Opcode opcode = decoder.opcode();
  const bool loads = opcode == Opcode::Suld;
  decoder.expect_operands(2);
  decoder.take_one_of({"ca", "cg", "cs", "cv", "wb", "wt"});
  decoder.take_one_of({"v2", "v4"});
  SurfaceAccess access{.image = decode_image_operand(decoder, decoder.operand(loads ? 1 : 0)),
                       .kind = loads                    ? AccessKind::Load
                               : opcode == Opcode::Sust ? AccessKind::Store
                                                        : AccessKind::Atomic,
                       .is_formatted = !decoder.take("b") && !loads && decoder.take("p"),
                       .out_of_range = static_cast<OutOfRange>(
                           decoder.take_one_of({"trap", "clamp", "zero"}).value_or(0)),
                       .element_bytes = ptx::bytes_of(decoder.type())};
  if (access.element_bytes == 0 || access.element_bytes > 8)
    decoder.refuse("it has no form for this type");
  const size_t count = decoder.instruction().mnemonic->vector_size;
  const Width width = width_of(decoder.type());
  access.registers = loads ? decoder.destinations(decoder.operand(0), width, count)
                           : decoder.sources(decoder.operand(1), width, count);
  if (access.kind == AccessKind::Atomic) {
    access.update = decode_atomic_update(decoder);
    access.compares_as_format = access.is_formatted && (decoder.instruction().has("min") ||
                                                        decoder.instruction().has("max"));
  }
  decoder.set_details(std::move(access));
  return execute;
}

}  // namespace warpglass::exec::arithmetic
