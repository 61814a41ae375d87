#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warpglass::ptx {

/// The first word of an instruction.
enum class Opcode : uint8_t {
#define ROW(opcode, ...) opcode,
#include "ptx/instruction_table.inc"
#undef ROW
};

/// The opcodes that one decoder of the executor handles.
// clang-format off
enum class Family : uint8_t {
  Arithmetic, Carry, Approximation, Logic, BitField, Comparison, Selection, Conversion,
  ScalarVideo, PackedVideo, Matrix, Wgmma, Texture, Surface, ImageQuery,
  Move, AddressConversion, SpaceTest, Cluster, Load, Store, Atomic, Fence, Copy, Mbarrier,
  TensorMap, Shuffle, Vote, Match, Redux, Elect, ActiveMask, Barrier, Branch, Call, Exit, Trap,
  Stack, Sleep, CachePolicy, Hint, Unsupported,
};
// clang-format on

std::optional<Opcode> opcode_named(std::string_view name);
std::string_view name_of(Opcode opcode);
Family family_of(Opcode opcode);

}  // namespace warpglass::ptx
