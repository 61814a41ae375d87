#pragma once

#include <array>

#include "machine/program.h"
#include "timing/cycle.h"
#include "timing/packed.h"

namespace warpglass::timing {

/// When each of a scheduler's waves can issue, which is once it is ready and its port is free. The
/// moments near the present are also kept as short offsets, so that all are compared at once.
class ReadyTable {
 public:
  static constexpr unsigned kMostWaves = 32;
  /// How far before the moment given to `look_ahead_to` it can be asked about.
  static constexpr Cycle kReach = 1 << 14;

  ReadyTable() {
    ready_.fill(kNever);
    offsets_.fill(Shorts{} + kFar);
  }

  unsigned size() const { return size_; }
  Cycle port_free(machine::Port port) const { return port_free_[port]; }

  /// Returns the position of a new wave, which is the youngest.
  unsigned add() { return size_++; }
  /// The younger waves move down by one.
  void remove(unsigned position) {
    for (--size_; position < size_; ++position)
      set(position, ready_[position + 1], port_at(position + 1));
    set(size_, kNever, machine::kNoPort);
  }

  void set(unsigned position, Cycle ready, machine::Port port) {
    ready_[position] = ready;
    ports_[position / kEach][position % kEach] = port;
    offsets_[position / kEach][position % kEach] = offset_of(std::max(ready, port_free_[port]));
  }

  /// The port must be free by now.
  void hold_port(machine::Port port, Cycle until) {
    port_free_[port] = until;
    const auto hold = [&, offset = offset_of(until)](unsigned part) {
      offsets_[part] = greatest<Shorts>(offsets_[part], (ports_[part] == int16_t{port}) & offset);
    };
    hold(0);
    hold(1);
    if (size_ <= 2 * kEach) return;
    hold(2);
    hold(3);
  }

  void look_ahead_to(Cycle end) {
    if (end - base_ < kFar) return;
    base_ = end - kReach;
    for (unsigned position = 0; position < size_; ++position)
      set(position, ready_[position], port_at(position));
  }

  /// A bit for each wave that can issue.
  uint32_t able_at(Cycle now) const {
    const auto limit = static_cast<int16_t>(offset_of(now) + 1);
    const uint32_t older = bits_of(offsets_[0] < limit, offsets_[1] < limit);
    if (size_ <= 2 * kEach) return older;
    return older | bits_of(offsets_[2] < limit, offsets_[3] < limit) << 2 * kEach;
  }

  /// When the first can, if none can now.
  Cycle earliest() const {
    const int16_t offset =
        least_element(least(least(offsets_[0], offsets_[1]), least(offsets_[2], offsets_[3])));
    if (offset != kFar) return base_ + offset;
    Cycle moment = kNever;
    for (unsigned position = 0; position < size_; ++position)
      moment = std::min(moment, std::max(ready_[position], port_free_[port_at(position)]));
    return moment;
  }

 private:
  static constexpr unsigned kEach = sizeof(Shorts) / sizeof(int16_t);
  static constexpr int16_t kFar = INT16_MAX;

  int16_t offset_of(Cycle moment) const {
    const Cycle offset = moment - base_;
    return static_cast<int16_t>(std::min<Cycle>(offset & ~(offset >> 63), kFar));
  }
  machine::Port port_at(unsigned position) const {
    return static_cast<machine::Port>(ports_[position / kEach][position % kEach]);
  }

  Cycle base_ = 0;
  unsigned size_ = 0;
  std::array<Shorts, kMostWaves / kEach> offsets_;
  std::array<Shorts, kMostWaves / kEach> ports_{};
  std::array<Cycle, machine::kPorts> port_free_{};
  std::array<Cycle, kMostWaves> ready_;
};

}  // namespace warpglass::timing
