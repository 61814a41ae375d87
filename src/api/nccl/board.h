#pragma once

#include <array>
#include <atomic>
#include <map>

#include "api/nccl/signature.h"
#include "device/task.h"
#include "exec/memory.h"
#include "support/shared_file.h"

// The ranks of a communicator meet in one shared file, whether or not they are in one process. For
// each call a rank posts a parcel there, with a copy of what it sends, and reads its partners'.
// Nothing in the file is ever locked, so a rank that dies holds nobody up unseen.

namespace warpglass::api::nccl {

inline constexpr int kMostRanks = exec::kMostDevices;

struct Parcel {
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kBeingWritten = 1;

  std::atomic<uint64_t> key;  ///< One of those, or from `key_of`.
  std::atomic<int> readers;   ///< That have yet to finish with it.
  Signature signature;
  Nanoseconds ready;  ///< When its rank came to the call, on the simulated clock.
  uint64_t offset;    ///< Of its bytes in the file. Their room is kept for the next parcel.
  uint64_t room;
};

/// The calls of one channel are matched in order.
enum class Channel { Collectives = 1, Splits, SendsTo, ReceivesFrom };

inline uint64_t key_of(Channel channel, int peer, uint64_t number) {
  return static_cast<uint64_t>(channel) << 56 | static_cast<uint64_t>(peer) << 48 | number;
}

/// What a rank tells the others.
struct Seat {
  enum class State { Empty, Joining, Present, Left, Failed };

  std::atomic<State> state;
  std::atomic<bool> is_contested;  ///< A second caller has claimed it.
  int process;
  int ranks;
  unsigned device;
  // On the host's clock: when it last found itself stuck, and when it or a rank that it waits for
  // was last not.
  std::atomic<Nanoseconds> stuck_at;
  std::atomic<Nanoseconds> free_at;
  std::atomic<size_t> parcels_used;
  std::array<Parcel, 4096> parcels;
};

/// One process's hold on the file.
class Board {
 public:
  static std::shared_ptr<Board> create();
  /// Null if it is gone. The ranks of one process get the same object.
  static std::shared_ptr<Board> open(const SharedFile::Name& name);

  explicit Board(SharedFile file);

  const SharedFile& file() const { return file_; }
  Seat& seat(int rank) const { return layout_->seats.at(rank); }

  // These need no mutex.
  /// One of the rank's own, with room for so many bytes. Giving it a key posts it.
  Parcel& take_parcel(int rank, uint64_t bytes, int readers) const;
  Parcel* find(int rank, uint64_t key) const;
  static void finish_reading(Parcel& parcel);

  /// The task that sent each parcel of this process's, from which `check` learns what precedes it.
  std::map<const Parcel*, device::TaskRef> senders;

 private:
  struct Layout {
    std::atomic<uint64_t> bytes_taken;  ///< They follow this in the file.
    std::array<Seat, kMostRanks> seats;
  };

  SharedFile file_;
  std::shared_ptr<Layout> layout_;
};

}  // namespace warpglass::api::nccl
