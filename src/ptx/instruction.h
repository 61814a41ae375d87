#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/effects.h"
#include "ptx/opcodes.h"
#include "ptx/types.h"

namespace warpglass::ptx {

using RegisterId = uint32_t;  ///< Indexes `Function::registers`.
inline constexpr uint32_t kNone = UINT32_MAX;

/// An opcode with its suffixes, such as `ld.global.nc.v4.f32`. Each spelling exists once in the
/// process, so mnemonics compare by address.
struct Mnemonic {
  std::string text;
  Opcode opcode{};
  std::vector<Type> types;             ///< The type suffixes, in order.
  std::vector<std::string> modifiers;  ///< Every other suffix, in order and without its dot.
  Space space = Space::Generic;        ///< The first state space among the modifiers.
  unsigned vector_size = 1;            ///< From `.v2`, `.v4` or `.v8`.
  Effects effects;

  bool has(std::string_view modifier) const;
  Type type(size_t index = 0) const { return index < types.size() ? types[index] : Type::None; }
};

/// The mnemonic with this spelling, or null if its first word is no PTX opcode.
const Mnemonic* mnemonic_named(std::string_view text);

// clang-format off
enum class Special : uint8_t {
  Tid, Ntid, Ctaid, Nctaid, Laneid, Warpid, Nwarpid, Smid, Nsmid, Gridid,
  LanemaskEq, LanemaskLe, LanemaskLt, LanemaskGe, LanemaskGt,
  Clock, ClockHi, Clock64, Globaltimer, GlobaltimerLo, GlobaltimerHi,
  Envreg, Pm, TotalSmemSize, DynamicSmemSize, AggrSmemSize,
  ReservedSmemOffsetBegin, ReservedSmemOffsetEnd, ReservedSmemOffsetCap, ReservedSmemOffset,
  Clusterid, Nclusterid, ClusterCtaid, ClusterNctaid, ClusterCtarank, ClusterNctarank,
  IsExplicitCluster, CurrentGraphExec,
};
// clang-format on

/// Whether it counts cycles or nanoseconds.
bool is_clock(Special special);
/// Whether it differs among the lanes of a warp.
bool varies_by_lane(Special special);

struct Operand {
  enum class Kind : uint8_t {
    Register,  ///< `index` is a RegisterId.
    Integer,   ///< `value`.
    Float32,   ///< `value` holds the bits.
    Float64,   ///< `value` holds the bits.
    Variable,  ///< The address of `Module::variables[index]`, plus `value`.
    Function,  ///< `Module::functions[index]`.
    Special,   ///< `index` is a Special; `value` is its axis (x = 0) or its number.
    Label,     ///< `index` is the position of an instruction.
    Sink,      ///< `_`
    Address,   ///< `[elements[0] + value]`; textures and surfaces have further elements.
    Vector,    ///< `{a, b}`
    Pair,      ///< `a|b`
    List,      ///< `(a, b)` of a call, or the targets of `brx.idx`.
  };

  Kind kind = Kind::Sink;
  bool negated = false;            ///< `!p`, or `-a` in `vmad`.
  std::array<char, 6> selector{};  ///< The `b0` or `h10` of a video operand, zero-terminated.
  uint32_t index = 0;
  int64_t value = 0;
  std::vector<Operand> elements;

  static Operand of_register(RegisterId id) { return {.kind = Kind::Register, .index = id}; }
  static Operand of_integer(int64_t value) { return {.kind = Kind::Integer, .value = value}; }
  static Operand of_label(uint32_t position) { return {.kind = Kind::Label, .index = position}; }

  bool is(Kind wanted) const { return kind == wanted; }
  bool is_literal() const { return is(Kind::Integer) || is(Kind::Float32) || is(Kind::Float64); }
  /// A literal's bits in a value of this size; a floating-point one is converted to fit.
  uint64_t bits(size_t bytes) const;
  /// The members of a vector, pair or list; any other operand is its own only member.
  std::span<const Operand> members() const {
    const bool is_group = is(Kind::Vector) || is(Kind::Pair) || is(Kind::List);
    return is_group ? std::span<const Operand>(elements) : std::span<const Operand>(this, 1);
  }
};

/// A line of the user's source. Code inlined from the toolkit's headers counts as its caller's.
struct SourceLine {
  uint32_t file = kNone;  ///< Indexes `Module::files`; kNone without line information.
  uint32_t line = 0;

  auto operator<=>(const SourceLine&) const = default;
};

/// Where an instruction comes from, in more detail than its line.
struct Inlining {
  /// The same for instructions from one line and column that were inlined through the same calls.
  uint32_t call_site = 0;
  bool is_from_toolkit = false;
};

/// Which memory a barrier orders. OpenCL C's may leave some out, which a pragma before it says.
enum class Fenced : uint8_t { All, Shared, Global, Nothing };

/// A `call` always has three operands: the list of results, the target and the list of arguments.
struct Instruction {
  const Mnemonic* mnemonic = nullptr;
  RegisterId guard = kNone;
  bool guard_negated = false;
  bool forbids_unrolling = false;  ///< It follows `.pragma "nounroll"`.
  bool is_contracted = false;      ///< An `fma` that was written as a `mul` and an `add`.
  Fenced fenced = Fenced::All;
  std::vector<Operand> operands;
  SourceLine source;
  Inlining inlining;
  uint32_t ptx_line = 0;

  Opcode opcode() const { return mnemonic->opcode; }
  const Effects& effects() const { return mnemonic->effects; }
  Class kind() const { return effects().kind; }
  Space space() const { return mnemonic->space; }
  Type type(size_t index = 0) const { return mnemonic->type(index); }
  bool has(std::string_view modifier) const { return mnemonic->has(modifier); }
  bool is_guarded() const { return guard != kNone; }

  /// Whether the first operand is written. No other operand ever is.
  bool has_destination() const {
    return effects().first_operand != Role::Read && !operands.empty() &&
           !operands.front().is(Operand::Kind::Address);
  }
  /// The operands that it reads.
  std::span<const Operand> sources() const {
    const bool skips = has_destination() && effects().first_operand == Role::Written;
    return std::span(operands).subspan(skips ? 1 : 0);
  }
  /// Its first `[...]` operand, or null.
  const Operand* address() const;
  bool ends_block() const { return effects().ends_block(); }
  bool reads_clock() const;

  template <class Visit>
  void for_each_written(Visit&& visit) const {
    if (has_destination()) visit_registers(operands.front(), visit);
  }

  /// Visits the guard too.
  template <class Visit>
  void for_each_read(Visit&& visit) const {
    if (is_guarded()) visit(guard);
    for (const Operand& source : sources()) visit_registers(source, visit);
  }

  /// Visits the position of each branch target, which `visit` may change.
  template <class Visit>
  void for_each_label(Visit&& visit) {
    if (opcode() == Opcode::Bra) visit(operands[0].index);
    if (opcode() != Opcode::Brx) return;
    for (Operand& target : operands[1].elements) visit(target.index);
  }

 private:
  template <class Visit>
  static void visit_registers(const Operand& operand, Visit& visit) {
    if (operand.is(Operand::Kind::Register)) visit(operand.index);
    for (const Operand& element : operand.elements) visit_registers(element, visit);
  }
};

}  // namespace warpglass::ptx
