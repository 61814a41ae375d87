#include "check/transactions/transaction.h"

#include <cstring>

#include "exec/movement/atomics.h"
#include "exec/movement/load_store.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;
using exec::LaneMask;

/// A block that needs more entries runs in order, where they take less memory.
constexpr size_t kMostEntries = size_t{1} << 18;

void require(bool condition) {
  if (!condition) [[unlikely]]
    throw Abort{};
}

uint64_t key_of(uint64_t line_address, bool is_atomic) {
  return line_address / kLineBytes * 2 + (is_atomic ? 1 : 0);
}

bool is_one_lane(LaneMask lanes) { return (lanes & (lanes - 1)) == 0; }

/// Whether the access can wait, and passes nothing on.
bool can_be_logged(const exec::Op& op, const ValidAccess& access, const Semantics& semantics) {
  if (access.kind == AccessKind::Load) return semantics.is_weak() && !semantics.is_look();
  // Another mapping of the same bytes would not show what is held back.
  if (access.shadow->allocation.kind == exec::MemoryKind::Mapped ||
      !access.shadow->history.flags.empty() || semantics.is_asynchronous)
    return false;
  const ptx::Opcode opcode = op.instruction->opcode();
  if (access.kind == AccessKind::Store) return semantics.is_weak() && opcode == ptx::Opcode::St;
  return is_among(opcode, ptx::Opcode::Atom, ptx::Opcode::Red) &&
         op.instruction->mnemonic->vector_size == 1 &&
         op.details_as<exec::movement::Atomic>().update != nullptr && !semantics.observes &&
         !semantics.releases && !semantics.is_flag && !semantics.is_narrow();
}

bool meets_transfer(const ValidAccess& access, const Run& run) {
  return std::ranges::any_of(access.shadow->history.concurrent(), [&](const auto& other) {
    return (other.writes || access.kind != AccessKind::Load) &&
           other.box.overlaps(run.address, run.span);
  });
}

ByteMask undefined_in(const LineUse& use) {
  return use.shadow->marks.undefined_in_line(use.address - use.shadow->allocation.address);
}

/// Those of a record that is for one line.
LaneMask lanes_of(const Record& record) {
  if (record.stride_code == 0) return record.lanes_or_origin;
  const LaneMask last = record.lanes_at(last_byte(record.bytes));
  return last | (last - record.lanes_at(first_byte(record.bytes)));
}

}  // namespace

void Transaction::begin(Log& log) {
  log_ = &log;
  first_use_ = static_cast<uint32_t>(log.uses.size());
  size_limit_ = log.size() + kMostEntries;
  ++generation_;
  has_updates_ = false;
}

void Transaction::end() {
  for (uint32_t index = first_use_; index < log_->uses.size(); ++index)
    log_->shard_of(log_->uses[index].address).uses.push_back(index);
}

Transaction::Slot& Transaction::slot_for(uint64_t key) {
  constexpr uint64_t kMixer = 0x9e37'79b9'7f4a'7c15;
  for (size_t index = key * kMixer >> 40;; ++index) {
    Slot& slot = table_[index & (table_.size() - 1)];
    if (slot.generation != generation_ || slot.key == key) return slot;
  }
}

void Transaction::grow_table() {
  for (const Slot& slot : std::exchange(table_, std::vector<Slot>(4 * table_.size()))) {
    if (slot.generation == generation_) slot_for(slot.key) = slot;
  }
}

LineUse& Transaction::use_of(Shadow& shadow, uint64_t address, bool is_atomic) {
  std::vector<LineUse>& uses = log_->uses;
  if (2 * (uses.size() - first_use_) >= table_.size()) grow_table();
  const uint64_t key = key_of(address, is_atomic);
  Slot& slot = slot_for(key);
  if (slot.generation == generation_) {
    require(uses[slot.use].shadow == &shadow);
    return uses[slot.use];
  }
  slot = {key, generation_, static_cast<uint32_t>(uses.size())};
  return uses.emplace_back(LineUse{.shadow = &shadow, .address = address, .is_atomic = is_atomic});
}

ByteMask Transaction::updated_in(uint64_t address) {
  const Slot& slot = slot_for(key_of(address, true));
  return slot.generation == generation_ ? log_->uses[slot.use].written : 0;
}

void Transaction::touch(LineUse& use, const Record& record) {
  if (use.last_touch != kNoIndex) {
    Record& last = log_->touches[use.last_touch].record;
    if (last.site == record.site && last.time == record.time && last.has_lanes_of(record)) {
      last.bytes |= record.bytes;
      return;
    }
  }
  const auto index = static_cast<uint32_t>(log_->touches.size());
  log_->touches.push_back({record, std::exchange(use.last_touch, index)});
}

/// Whether each of these bytes has been accessed, since the barrier, only by the thread that
/// accesses it now.
bool Transaction::is_by_same_threads(const LineUse& use, const Record& record,
                                     ByteMask bytes) const {
  for (uint32_t index = use.last_touch; bytes != 0; index = log_->touches[index].previous) {
    const Record& earlier = log_->touches[index].record;
    ByteMask common = earlier.bytes & bytes;
    bytes &= ~common;
    if (common == 0 || earlier.has_lanes_of(record)) continue;
    if (earlier.warp != record.warp) return false;
    while (common != 0) {
      const unsigned byte = first_byte(common);
      if (earlier.lanes_at(byte) != record.lanes_at(byte)) return false;
      common &= ~(earlier.bytes_beside(byte) & record.bytes_beside(byte));
    }
  }
  return true;
}

void Transaction::note_threads(LineUse& use, const Record& record, Time barrier) {
  if (std::exchange(use.barrier, barrier) != barrier)
    use.recent = use.recently_written = use.contested = 0;
  const ByteMask again = record.bytes & use.recent & ~use.contested;
  if (record.stride_code == 0 && !is_one_lane(record.lanes_or_origin)) {
    use.contested |= record.bytes;
  } else if (again != 0 && !is_by_same_threads(use, record, again)) {
    use.contested |= again;
  }
}

void Transaction::load(const exec::Op& op, const ValidAccess& access, LineUse& use,
                       const Record& record) {
  const Semantics& semantics = sites_[access.site].semantics;
  use.has_asynchronous_reader |= semantics.is_asynchronous;
  if ((record.bytes & ~use.recent) != 0) touch(use, record);
  if (!use.shadow->marks.is_complete() && (record.bytes & ~use.read) != 0)
    require((record.bytes & ~use.written & undefined_in(use)) == 0);
  use.read |= record.bytes & ~use.written;
  if ((record.bytes & use.written) == 0) [[likely]]
    return;

  require(op.instruction->opcode() == ptx::Opcode::Ld && !semantics.is_non_coherent &&
          (record.bytes & use.contested & use.recently_written) == 0);
  for (const unsigned lane : exec::each_lane(lanes_of(record))) {
    const auto offset = static_cast<uint32_t>(access.addresses[lane] - use.address);
    const ByteMask own = mask_of_bytes(offset, access.bytes);
    if ((own & use.written) == 0) continue;
    require((own & ~use.written) == 0);
    forwarded_.push_back({lane, use.image, offset});
  }
}

void Transaction::write_forwarded(exec::Warp& warp, const exec::Op& load) {
  const auto& transfer = load.details_as<exec::movement::Transfer>();
  const uint32_t bytes = transfer.element_bytes;
  const size_t pitch = std::max(bytes, 4U);
  for (const auto [lane, image, offset] : forwarded_) {
    const std::byte* element = log_->images[image].data() + offset;
    for (const exec::Slot slot : transfer.registers) {
      std::byte* const storage = warp.lanes<std::byte>(slot) + lane * pitch;
      const bool is_negative = transfer.is_signed && static_cast<int8_t>(element[bytes - 1]) < 0;
      std::memset(storage, is_negative ? 0xff : 0, pitch);
      std::memcpy(storage, element, bytes);
      element += bytes;
    }
  }
  forwarded_.clear();
}

void Transaction::store(const exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                        LineUse& use, const Record& record) {
  require((record.bytes & use.contested) == 0 && !use.has_asynchronous_reader);
  if ((record.bytes & ~(use.recent & use.written)) != 0) touch(use, record);
  use.written |= record.bytes;
  use.recently_written |= record.bytes;
  if (use.image == kNoIndex) {
    use.image = static_cast<uint32_t>(log_->images.size());
    log_->images.emplace_back();
  }

  const auto& transfer = op.details_as<exec::movement::Transfer>();
  const uint32_t bytes = transfer.element_bytes;
  const size_t pitch = std::max(bytes, 4U);
  const LaneMask lanes = lanes_of(record);
  std::byte* image = log_->images[use.image].data();
  for (const exec::Slot slot : transfer.registers) {
    const std::byte* const values = warp.lanes<std::byte>(slot);
    if (record.stride_code != 0 && size_t{1} << (record.stride_code - 1) == pitch &&
        access.bytes == pitch && bytes == pitch) {
      std::memcpy(image + first_byte(record.bytes), values + exec::first_lane(lanes) * pitch,
                  std::popcount(lanes) * pitch);
      return;
    }
    for (const unsigned lane : exec::each_lane(lanes))
      std::memcpy(image + (access.addresses[lane] - use.address), values + lane * pitch, bytes);
    image += bytes;
  }
}

void Transaction::update(const exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                         BlockSerial block) {
  const auto& atomic = op.details_as<exec::movement::Atomic>();
  has_updates_ = true;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    const uint64_t operand = atomic.element_bytes == sizeof(uint64_t)
                                 ? warp.lanes<uint64_t>(atomic.operands[0])[lane]
                                 : warp.lanes<uint32_t>(atomic.operands[0])[lane];
    log_->shard_of(address).updates.push_back(
        {access.shadow->host_of(address), operand, &atomic, block});
    ++log_->update_count;
  }
}

void Transaction::add(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                      Record record, const BlockOrder& order) {
  const bool is_atomic = access.kind == AccessKind::Atomic;
  require(can_be_logged(op, access, sites_[access.site].semantics) &&
          !(is_atomic && order.has_fenced()) && log_->size() < size_limit_);
  for (const Run& run : access.runs) {
    require(!meets_transfer(access, run));
    record.lanes_or_origin = run.lanes;
    for_each_line(run, access.bytes, record, [&](uint64_t address) {
      LineUse& use = use_of(*access.shadow, address, is_atomic);
      if (is_atomic) {
        if ((record.bytes & ~use.written) == 0) return;
        require((record.bytes & undefined_in(use)) == 0);
        use.written |= record.bytes;
        return touch(use, record);
      }
      require(!has_updates_ || (record.bytes & updated_in(address)) == 0);
      note_threads(use, record, order.barrier_time(false));
      access.kind == AccessKind::Load ? load(op, access, use, record)
                                      : store(warp, op, access, use, record);
      use.recent |= record.bytes;
    });
  }
  if (is_atomic) update(warp, op, access, record.block);
}

}  // namespace warpglass::check
