#include "ptx/types.h"

#include <algorithm>
#include <array>

namespace warpglass::ptx {
namespace {

enum class Sort { Other, Bits, Unsigned, Signed, Float };

struct TypeFacts {
  Type type;
  std::string_view name;
  unsigned bits;
  Sort sort;
};

constexpr auto kTypes = std::to_array<TypeFacts>({
    {Type::None, "", 0, Sort::Other},          {Type::Pred, "pred", 1, Sort::Other},
    {Type::B1, "b1", 1, Sort::Bits},           {Type::B8, "b8", 8, Sort::Bits},
    {Type::B16, "b16", 16, Sort::Bits},        {Type::B32, "b32", 32, Sort::Bits},
    {Type::B64, "b64", 64, Sort::Bits},        {Type::B128, "b128", 128, Sort::Bits},
    {Type::U4, "u4", 4, Sort::Unsigned},       {Type::U8, "u8", 8, Sort::Unsigned},
    {Type::U16, "u16", 16, Sort::Unsigned},    {Type::U32, "u32", 32, Sort::Unsigned},
    {Type::U64, "u64", 64, Sort::Unsigned},    {Type::U16x2, "u16x2", 32, Sort::Unsigned},
    {Type::S4, "s4", 4, Sort::Signed},         {Type::S8, "s8", 8, Sort::Signed},
    {Type::S16, "s16", 16, Sort::Signed},      {Type::S32, "s32", 32, Sort::Signed},
    {Type::S64, "s64", 64, Sort::Signed},      {Type::S16x2, "s16x2", 32, Sort::Signed},
    {Type::U2, "u2", 2, Sort::Unsigned},       {Type::S2, "s2", 2, Sort::Signed},
    {Type::F16, "f16", 16, Sort::Float},       {Type::F16x2, "f16x2", 32, Sort::Float},
    {Type::BF16, "bf16", 16, Sort::Float},     {Type::BF16x2, "bf16x2", 32, Sort::Float},
    {Type::TF32, "tf32", 32, Sort::Float},     {Type::F32, "f32", 32, Sort::Float},
    {Type::F64, "f64", 64, Sort::Float},       {Type::E4M3, "e4m3", 8, Sort::Float},
    {Type::E4M3x2, "e4m3x2", 16, Sort::Float}, {Type::E5M2, "e5m2", 8, Sort::Float},
    {Type::E5M2x2, "e5m2x2", 16, Sort::Float}, {Type::F32x2, "f32x2", 64, Sort::Float},
    {Type::E2M1, "e2m1", 4, Sort::Float},      {Type::E2M1x2, "e2m1x2", 8, Sort::Float},
    {Type::E2M3, "e2m3", 6, Sort::Float},      {Type::E2M3x2, "e2m3x2", 16, Sort::Float},
    {Type::E3M2, "e3m2", 6, Sort::Float},      {Type::E3M2x2, "e3m2x2", 16, Sort::Float},
    {Type::UE8M0, "ue8m0", 8, Sort::Float},    {Type::UE8M0x2, "ue8m0x2", 16, Sort::Float},
    {Type::UE4M3, "ue4m3", 8, Sort::Float},
});
static_assert(std::ranges::all_of(kTypes, [](const TypeFacts& row) {
  return &kTypes[static_cast<size_t>(row.type)] == &row;
}));

Sort sort_of(Type type) { return kTypes[static_cast<size_t>(type)].sort; }

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  for (size_t i = 1; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

std::string_view name_of(Type type) { return kTypes[static_cast<size_t>(type)].name; }

unsigned bits_of(Type type) { return kTypes[static_cast<size_t>(type)].bits; }

bool is_float(Type type) { return sort_of(type) == Sort::Float; }
bool is_signed(Type type) { return sort_of(type) == Sort::Signed; }

std::string_view name_of(Space space) {
  constexpr std::array kNames = {"generic",  "global",    "shared",  "local",
                                 "constant", "parameter", "argument"};
  return kNames[static_cast<size_t>(space)];
}

}  // namespace warpglass::ptx
