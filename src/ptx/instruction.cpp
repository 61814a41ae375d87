#include "ptx/instruction.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace warpglass::ptx {
namespace {

Space space_named(std::string_view modifier) {
  const std::string_view name = modifier.substr(0, modifier.find("::"));
  if (name == "global") return Space::Global;
  if (name == "shared") return Space::Shared;
  if (name == "local") return Space::Local;
  if (name == "const") return Space::Const;
  if (name == "param") return Space::Param;
  return Space::Generic;
}

void add_suffix(Mnemonic& mnemonic, std::string_view suffix) {
  if (const auto type = type_named(suffix)) {
    mnemonic.types.push_back(*type);
    return;
  }
  mnemonic.modifiers.emplace_back(suffix);
  if (mnemonic.space == Space::Generic) mnemonic.space = space_named(suffix);
  if (suffix == "v2" || suffix == "v4" || suffix == "v8") mnemonic.vector_size = suffix[1] - '0';
}

}  // namespace

bool Mnemonic::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

const Mnemonic* mnemonic_named(std::string_view text) {
  // Never destroyed, since kernels may still run while the process exits.
  static auto& known = *new std::unordered_map<std::string_view, std::unique_ptr<Mnemonic>>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(text); found != known.end()) return found->second.get();

  size_t dot = text.find('.');
  const auto opcode = opcode_named(text.substr(0, dot));
  if (!opcode) return nullptr;
  auto mnemonic = std::make_unique<Mnemonic>(Mnemonic{std::string(text), *opcode});
  while (dot != std::string_view::npos) {
    const size_t start = dot + 1;
    dot = text.find('.', start);
    add_suffix(*mnemonic, text.substr(start, dot - start));
  }
  mnemonic->effects = resolve_effects(*mnemonic);
  const std::string_view key = mnemonic->text;
  return known.emplace(key, std::move(mnemonic)).first->second.get();
}

uint64_t Operand::bits(size_t bytes) const {
  if (is(Kind::Float64) && bytes == sizeof(float)) {
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(value)));
  }
  if (is(Kind::Float32) && bytes == sizeof(double)) {
    return std::bit_cast<uint64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(value))});
  }
  return value;
}

bool is_clock(Special special) {
  using enum Special;
  return is_among(special, Clock, ClockHi, Clock64, Globaltimer, GlobaltimerLo, GlobaltimerHi);
}

bool varies_by_lane(Special special) {
  using enum Special;
  return is_among(special, Tid, Laneid, LanemaskEq, LanemaskLe, LanemaskLt, LanemaskGe, LanemaskGt);
}

const Operand* Instruction::address() const {
  const auto found = std::ranges::find(operands, Operand::Kind::Address, &Operand::kind);
  return found == operands.end() ? nullptr : &*found;
}

bool Instruction::reads_clock() const {
  return opcode() == Opcode::Mov && operands.size() == 2 &&
         operands[1].is(Operand::Kind::Special) &&
         is_clock(static_cast<Special>(operands[1].index));
}

}  // namespace warpglass::ptx
