#pragma once

#include "check/races/block_order.h"
#include "check/transactions/log.h"
#include "check/valid_access.h"

namespace warpglass::check {

/// Ends a transaction that meets what only a run in order can judge. It has changed nothing.
struct Abort {};

/// Logs one block's accesses to global memory, and holds back what it writes there. It throws Abort
/// at anything that may be a finding, or that may tell another block or the host something.
class Transaction {
 public:
  explicit Transaction(const Sites& sites) : sites_(sites) {}

  void begin(Log& log);
  /// `record` names the thread's warp, time and site.
  void add(exec::Warp& warp, const exec::Op& op, const ValidAccess& access, Record record,
           const BlockOrder& order);
  /// Gives the lanes of the last load what their block has stored, which memory does not yet show.
  void forward_stores(exec::Warp& warp, const exec::Op& load) {
    if (!forwarded_.empty()) [[unlikely]]
      write_forwarded(warp, load);
  }
  /// The block has ended, and can be committed.
  void end();

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t generation = 0;
    uint32_t use = 0;
  };
  struct Forwarded {
    unsigned lane;
    uint32_t image;
    uint32_t offset;
  };

  Slot& slot_for(uint64_t key);
  LineUse& use_of(Shadow& shadow, uint64_t address, bool is_atomic);
  void grow_table();
  /// The bytes of a line whose values the block's own atomics have made stale.
  ByteMask updated_in(uint64_t address);

  void touch(LineUse& use, const Record& record);
  bool is_by_same_threads(const LineUse& use, const Record& record, ByteMask bytes) const;
  void note_threads(LineUse& use, const Record& record, Time barrier);
  void load(const exec::Op& op, const ValidAccess& access, LineUse& use, const Record& record);
  void store(const exec::Warp& warp, const exec::Op& op, const ValidAccess& access, LineUse& use,
             const Record& record);
  void update(const exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
              BlockSerial block);
  void write_forwarded(exec::Warp& warp, const exec::Op& load);

  const Sites& sites_;
  Log* log_ = nullptr;
  uint32_t first_use_ = 0;
  size_t size_limit_ = 0;
  /// Finds the block's uses by address. A slot of an earlier generation is free.
  std::vector<Slot> table_ = std::vector<Slot>(256);
  uint32_t generation_ = 0;
  bool has_updates_ = false;
  std::vector<Forwarded> forwarded_;
};

}  // namespace warpglass::check
