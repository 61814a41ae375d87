#include "exec/audit.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "exec/block.h"
#include "exec/kernel.h"

namespace warpglass::exec {
namespace {

using ptx::Class;

constexpr uint32_t kRubbish = 0x5bd1'e995;

class Auditor : public Observer {
 public:
  void before_instruction(Warp& warp, const Op& op, LaneMask /*active*/,
                          LaneMask executing) override {
    const bool runs_at_once =
        op.flow == Flow::Next || (op.flow == Flow::Collective && executing == warp.live_lanes());
    is_auditing_ = runs_at_once && executing != 0 && op.instruction->kind() != Class::Call;
    if (!is_auditing_) return;
    has_read_ = has_written_ = has_signalled_ = false;
    const std::span<uint32_t> frame = words_of(warp);
    before_.assign(frame.begin(), frame.end());
    for (uint32_t& word : frame.subspan(1)) word ^= kRubbish;
    const auto keep = [&](Slot slot, Width width) {
      const size_t first = slot.offset() / sizeof(uint32_t);
      std::memcpy(&frame[first], &before_[first], slot_bytes(width));
    };
    op.instruction->for_each_read([&](ptx::RegisterId id) { visit(warp, id, keep); });
    if (op.instruction->effects().arithmetic.reads_carry) keep(kCarrySlot, Width::Predicate);
    during_.assign(frame.begin(), frame.end());
  }

  void after_instruction(Warp& warp, const Op& op, LaneMask executing) override {
    if (!std::exchange(is_auditing_, false)) return;
    const std::span<uint32_t> frame = words_of(warp);
    const auto accept = [&](Slot slot, Width width) {
      const size_t first = slot.offset() / sizeof(uint32_t);
      for (size_t word = 0; word < slot_bytes(width) / sizeof(uint32_t); ++word) {
        const uint32_t written =
            width == Width::Predicate
                ? executing
                : -uint32_t{has_lane(executing, word * sizeof(uint32_t) / lane_bytes(width))};
        for (std::vector<uint32_t>* copy : {&before_, &during_}) {
          uint32_t& kept = (*copy)[first + word];
          kept = (kept & ~written) | (frame[first + word] & written);
        }
      }
    };
    const ptx::Effects& effects = op.instruction->effects();
    op.instruction->for_each_written([&](ptx::RegisterId id) { visit(warp, id, accept); });
    if (effects.arithmetic.writes_carry) accept(kCarrySlot, Width::Predicate);
    require(std::ranges::equal(frame, during_), warp, op, "writes another register or lane");
    std::ranges::copy(before_, frame.begin());

    // Images are sampled only within their bounds, and a small copy may be told to read nothing.
    if (effects.proxy == ptx::Proxy::Texture || effects.group == ptx::Group::Copies) return;
    // No observer is shown the load of a parameter that is named outright.
    const bool is_parameter = op.instruction->space() == ptx::Space::Param;
    require(has_read_ || is_parameter || !effects.reads_memory(), warp, op, "reads less memory");
    require(has_written_ || !effects.writes_memory(), warp, op, "writes less memory");
    require(has_signalled_ == effects.addresses.mbarrier.has_value(), warp, op,
            "has another bearing on mbarriers");
  }

  LaneMask on_access(Warp& warp, const Op& op, const Access& access) override {
    const bool may_be_mbarrier = op.instruction->effects().addresses.mbarrier &&
                                 access.space == ptx::Space::Shared &&
                                 access.bytes == sizeof(uint64_t);
    note(warp, op, access.kind, access.owner, may_be_mbarrier);
    return access.lanes;
  }

  bool on_range_access(Warp& warp, const Op& op, const RangeAccess& access) override {
    const ptx::Effects& effects = op.instruction->effects();
    // A product reads through descriptors, which are no address operands.
    const bool is_operand = effects.kind == Class::Product && effects.proxy == ptx::Proxy::Async &&
                            access.kind == AccessKind::Load;
    note(warp, op, access.kind, access.owner, is_operand);
    return true;
  }

  void on_mbarrier(Warp& /*warp*/, const Op& /*op*/, const MbarrierEvent& /*event*/) override {
    has_signalled_ = true;
  }

 private:
  static std::span<uint32_t> words_of(const Warp& warp) {
    return {warp.lanes<uint32_t>(Slot::in_frame(0)),
            warp.frame().routine->discard_offset / sizeof(uint32_t)};
  }

  static void visit(const Warp& warp, ptx::RegisterId id, const auto& use) {
    const Routine& routine = *warp.frame().routine;
    use(routine.slots[id], width_of(routine.code.registers[id]));
  }

  static void require(bool holds, const Warp& warp, const Op& op, std::string_view departure) {
    if (holds) return;
    throw Error(warp.describe(
        op, 0,
        fmt::format("'{}' {} than its row says", op.instruction->mnemonic->text, departure)));
  }

  void note(const Warp& warp, const Op& op, AccessKind kind, const Block* owner, bool is_excused) {
    if (!is_auditing_) return;
    const ptx::Effects& effects = op.instruction->effects();
    const bool reads = kind != AccessKind::Store;
    const bool writes = kind != AccessKind::Load;
    has_read_ |= reads;
    has_written_ |= writes;
    require(owner == nullptr || effects.reaches_cluster, warp, op, "reaches further");
    require(is_excused || !reads || effects.reads_memory(), warp, op, "reads more memory");
    require(is_excused || !writes || effects.writes_memory(), warp, op, "writes more memory");
  }

  bool is_auditing_ = false;
  bool has_read_ = false;
  bool has_written_ = false;
  bool has_signalled_ = false;
  std::vector<uint32_t> before_;  ///< The true registers.
  std::vector<uint32_t> during_;  ///< Those that the instruction was given.
};

}  // namespace

std::unique_ptr<Observer> make_auditor() { return std::make_unique<Auditor>(); }

}  // namespace warpglass::exec
