#include "ptx/type_lists.h"

#include <algorithm>
#include <initializer_list>

namespace warpglass::ptx {
namespace {

using enum Type;
using Types = uint64_t;  ///< A bit for each type.

constexpr Types any_of(auto... types) { return ((Types{1} << static_cast<unsigned>(types)) | ...); }

constexpr Types kAny = ~Types{0};
constexpr Types kWords = any_of(U32, S32);
constexpr Types kWide = kWords | any_of(U64, S64);
constexpr Types kIntegers = kWide | any_of(U16, S16);
constexpr Types kPairs = any_of(U16x2, S16x2);
constexpr Types kBits = any_of(B16, B32, B64);
constexpr Types kFloats = any_of(F32, F64);
constexpr Types kHalves = any_of(F16, F16x2, BF16, BF16x2);
constexpr Types kScalars = kIntegers | kBits | kFloats;
constexpr Types kAddresses = any_of(U32, U64);

bool are(const Mnemonic& mnemonic, std::initializer_list<Types> allowed) {
  return std::ranges::equal(mnemonic.types, allowed,
                            [](Type type, Types each) { return (any_of(type) & each) != 0; });
}

}  // namespace

bool has_known_types(const Mnemonic& mnemonic) {
  const auto is = [&](auto... allowed) { return are(mnemonic, {Types{allowed}...}); };
  const auto is_mixed = [&] { return is(any_of(F32), any_of(F16, BF16)); };
  const auto has = [&](std::string_view modifier) { return mnemonic.has(modifier); };
  switch (mnemonic.opcode) {
#define ROW(opcode, name, family, effects, ...) \
  case Opcode::opcode: return __VA_ARGS__;
#include "ptx/instruction_table.inc"
#undef ROW
  }
  return false;
}

}  // namespace warpglass::ptx
