#include "ptx/opcodes.h"

#include <algorithm>
#include <array>

namespace warpglass::ptx {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({
#define ROW(opcode, name, ...) name,
#include "ptx/instruction_table.inc"
#undef ROW
});
static_assert(std::ranges::is_sorted(kNames));

constexpr std::array kFamilies = {
#define ROW(opcode, name, family, ...) Family::family,
#include "ptx/instruction_table.inc"
#undef ROW
};

}  // namespace

std::optional<Opcode> opcode_named(std::string_view name) {
  const auto* found = std::ranges::lower_bound(kNames, name);
  if (found == kNames.end() || *found != name) return std::nullopt;
  return static_cast<Opcode>(found - kNames.begin());
}

std::string_view name_of(Opcode opcode) { return kNames[static_cast<size_t>(opcode)]; }

Family family_of(Opcode opcode) { return kFamilies[static_cast<size_t>(opcode)]; }

}  // namespace warpglass::ptx
