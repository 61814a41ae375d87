#include "lower/pressure.h"

#include <algorithm>
#include <utility>

namespace warpglass::lower {
namespace {

/// However full the registers are, the operands of one instruction can be on their way.
constexpr unsigned kLeastRoom = 4;

/// Belady's rule along the code: when registers run out, the value used furthest ahead leaves.
class Spiller {
 public:
  Spiller(const exec::Routine& routine, std::vector<unsigned> words, unsigned capacity)
      : routine_(routine), words_(std::move(words)), capacity_(capacity), values_(words_.size()) {
    for (uint32_t position = routine.code.body.size(); position-- > 0;) {
      routine.code.body[position].for_each_read(
          [&](ptx::RegisterId id) { values_[id].uses.push_back(position); });
    }
  }

  std::vector<Spill> run() {
    for (position_ = 0; position_ < routine_.code.body.size(); ++position_) {
      const ptx::Instruction& instruction = routine_.code.body[position_];
      instruction.for_each_read([&](ptx::RegisterId id) {
        if (admit(id) && values_[id].is_saved) move(id, true);
      });
      instruction.for_each_read([&](ptx::RegisterId id) { values_[id].uses.pop_back(); });
      std::erase_if(held_, [&](ptx::RegisterId id) {
        const bool is_dead = routine_.liveness.ranges[id].last <= position_;
        if (is_dead) release(id);
        return is_dead;
      });
      instruction.for_each_written([&](ptx::RegisterId id) {
        admit(id);
        values_[id].is_saved = false;
      });
      while (used_ > capacity_) evict();
    }
    return std::move(spills_);
  }

 private:
  struct Value {
    std::vector<uint32_t> uses;  ///< Those still to come, the nearest last.
    uint32_t place = ptx::kNone;
    bool is_held = false;
    bool is_saved = false;
  };

  bool admit(ptx::RegisterId id) {
    if (words_[id] == 0 || std::exchange(values_[id].is_held, true)) return false;
    held_.push_back(id);
    used_ += words_[id];
    return true;
  }

  void release(ptx::RegisterId id) {
    values_[id].is_held = false;
    used_ -= words_[id];
  }

  void evict() {
    const auto victim = std::ranges::max_element(held_, {}, [&](ptx::RegisterId id) {
      return values_[id].uses.empty() ? ptx::kNone : values_[id].uses.back();
    });
    const ptx::RegisterId id = *victim;
    held_.erase(victim);
    release(id);
    if (!std::exchange(values_[id].is_saved, true)) move(id, false);
    // One that is alive with no use ahead is used again in the next round of a loop.
    if (values_[id].uses.empty()) move(id, true);
  }

  void move(ptx::RegisterId id, bool restores) {
    uint32_t& place = values_[id].place;
    if (place == ptx::kNone) place = std::exchange(places_, places_ + words_[id]);
    for (unsigned word = 0; word < words_[id]; ++word) {
      spills_.push_back({position_, static_cast<uint16_t>(place + word), restores});
    }
  }

  const exec::Routine& routine_;
  std::vector<unsigned> words_;
  unsigned capacity_;
  std::vector<Value> values_;
  std::vector<ptx::RegisterId> held_;
  std::vector<Spill> spills_;
  uint32_t position_ = 0;
  unsigned used_ = 0;
  uint32_t places_ = 0;
};

}  // namespace

Pressure::Pressure(const exec::Routine& routine, const Facts& facts, const gpu::Compiler& compiler)
    : routine_(routine),
      facts_(facts),
      compiler_(compiler),
      live_(routine.code.body.size()),
      loaded_(live_.size()) {
  std::vector<uint32_t> live_in_block(routine.code.registers.size(), ptx::kNone);
  for (ptx::BlockId id = 0; id < routine.graph.blocks.size(); ++id) {
    const ptx::BasicBlock& block = routine.graph.blocks[id];
    unsigned live = 0;
    unsigned loaded = 0;
    const auto loaded_words = [&](ptx::RegisterId value) {
      const RegisterFacts& known = facts[value];
      const bool is_here = known.definition >= block.begin && known.definition < block.end;
      return known.is_loaded && known.definitions == 1 && is_here ? words_of(value) : 0;
    };
    const auto make_live = [&](ptx::RegisterId read) {
      if (std::exchange(live_in_block[read], id) == id) return;
      live += words_of(read);
      loaded += loaded_words(read);
    };
    for (const ptx::BlockId next : block.successors) {
      std::ranges::for_each(routine.liveness.live_in[next], make_live);
    }
    for (uint32_t position = block.end; position-- > block.begin;) {
      const ptx::Instruction& instruction = routine.code.body[position];
      instruction.for_each_written([&](ptx::RegisterId written) {
        if (std::exchange(live_in_block[written], ptx::kNone) != id) return;
        live -= words_of(written);
        loaded -= loaded_words(written);
      });
      instruction.for_each_read(make_live);
      live_[position] = live;
      loaded_[position] = loaded;
    }
  }
}

unsigned Pressure::words_of(ptx::RegisterId id) const {
  // Parameters and constants stay in the constant bank or in scalar registers.
  const ptx::Type type = routine_.code.registers[id];
  const bool is_scalar =
      (facts_[id].uniformity == Uniform::InLaunch && facts_[id].definitions == 1) ||
      (compiler_.scalar_loads && facts_[id].uniformity != Uniform::Nowhere);
  if (!is_scalar && facts_.is_narrowed(id, compiler_)) return 1;
  return is_scalar || type == ptx::Type::Pred ? 0 : divide_rounding_up(ptx::bits_of(type), 32);
}

unsigned Pressure::peak() const {
  return compiler_.reserved_registers + (live_.empty() ? 0 : std::ranges::max(live_));
}

unsigned Pressure::room_for_loads(uint32_t begin, uint32_t end, unsigned registers) const {
  unsigned others = 0;
  unsigned room = kLeastRoom;
  for (uint32_t position = begin; position < end; ++position) {
    others = std::max(others, live_[position] - loaded_[position]);
    room = std::max(room, std::min(loaded_[position], registers / 2));
  }
  return std::max(room, registers - std::min(registers, others + compiler_.reserved_registers));
}

std::vector<Spill> Pressure::choose_spills(unsigned registers, bool is_capped) const {
  const double needed = peak() * (is_capped ? 1 : 1 - compiler_.avoidable_spill_share);
  if (needed <= registers) return {};
  std::vector<unsigned> words(routine_.code.registers.size());
  for (ptx::RegisterId id = 0; id < words.size(); ++id) words[id] = words_of(id);
  const unsigned capacity =
      std::max(registers, compiler_.reserved_registers + kLeastRoom) - compiler_.reserved_registers;
  std::vector<Spill> spills = Spiller(routine_, std::move(words), capacity).run();
  // Dead values give their places to others, so there are only as many as were ever short at once.
  const unsigned places = peak() - registers;
  for (Spill& spill : spills) spill.place %= places;
  return spills;
}

}  // namespace warpglass::lower
