#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "exec/access.h"
#include "exec/op.h"
#include "ptx/module.h"

namespace warpglass::exec {

class Kernel;
struct Routine;

/// Turns one instruction into an Op. A family's decoder takes the modifiers that it understands,
/// binds the operands and returns a handler. A modifier that nobody takes refuses the instruction,
/// as does an operand of the wrong kind or width, so nothing is ever skipped in silence.
class Decoder {
 public:
  Decoder(Kernel& kernel, const Routine& routine, Op& op);

  const Kernel& kernel() const { return kernel_; }
  const Routine& routine() const { return routine_; }
  const ptx::Instruction& instruction() const { return *op_.instruction; }
  ptx::Opcode opcode() const { return instruction().opcode(); }
  ptx::Type type(size_t index = 0) const { return instruction().type(index); }
  Op& op() { return op_; }

  /// Whether the instruction has this modifier, not yet taken.
  bool take(std::string_view modifier);
  /// Takes the first modifier that is among `choices`, and says which it was.
  std::optional<size_t> take_one_of(std::initializer_list<std::string_view> choices);
  /// Takes all that start so, such as the cache hints "L2::".
  void take_prefixed(std::string_view prefix);
  ptx::Space take_space();

  size_t operand_count() const { return instruction().operands.size(); }
  const ptx::Operand& operand(size_t index) const;
  void expect_operands(size_t count) const;
  /// The value of an operand that must be an integer literal.
  int64_t literal(size_t index) const;

  Slot source(const ptx::Operand& operand, Width width);
  Slot destination(const ptx::Operand& operand, Width width);
  /// The members of a vector operand, which must number `count`.
  std::vector<Slot> sources(const ptx::Operand& operand, Width width, size_t count);
  std::vector<Slot> destinations(const ptx::Operand& operand, Width width, size_t count);
  Slot constant(uint64_t bits, Width width);
  AddressOperand address(const ptx::Operand& operand, ptx::Space space);
  /// How the register of an operand is stored; a literal counts as `otherwise`.
  Width width_of(const ptx::Operand& operand, Width otherwise) const;

  /// Append to `op().slots`; destinations must come first.
  void bind_destination(const ptx::Operand& operand, Width width);
  void bind_source(const ptx::Operand& operand, Width width);
  void bind_slot(Slot slot, Width width, bool is_destination);

  /// Binds every operand in order, with vectors and pairs flattened. A pair's second destination
  /// may be left out. `nullopt` stands for the carry flag, which has no operand.
  using Shape = std::initializer_list<std::optional<Width>>;
  void bind_all(Shape destinations, Shape sources);

  template <class Details>
  void set_details(Details details) {
    op_.details = std::make_shared<const Details>(std::move(details));
  }

  /// The instruction waits for the lanes that this operand names.
  void synchronise(const ptx::Operand& member_mask);
  /// The instruction is `.sync.aligned`: it waits until all live lanes have reached it.
  void synchronise_whole_warp();

  void note_device_runtime();

  /// Throws Unsupported. The instruction and its line are added to the message.
  [[noreturn]] void refuse(std::string_view why = {}) const;
  /// Refuses the instruction if a modifier is left, or if PTX does not have it with these types.
  void finish() const;

 private:
  Kernel& kernel_;
  const Routine& routine_;
  Op& op_;
  std::vector<bool> taken_;
};

}  // namespace warpglass::exec
