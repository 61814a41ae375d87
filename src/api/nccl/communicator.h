#pragma once

#include <thread>

#include "api/cuda/context.h"
#include "api/nccl/arithmetic.h"
#include "api/nccl/board.h"

namespace warpglass::api::nccl {

/// What a rank multiplies its elements by before they are summed.
struct Factor {
  Type type{};
  Scalar value{};
  std::optional<device::Region> on_device;  ///< If set, it is read there when the call runs.
};

/// One rank's.
struct Communicator {
  std::shared_ptr<Board> board;
  int rank = 0;
  int ranks = 0;
  unsigned device = 0;

  std::map<std::pair<Channel, int>, uint64_t> calls_made;  ///< By channel and peer.
  std::map<int, Factor> factors;                           ///< By the number of the operation.
  int factors_made = 0;
  device::TaskRef last;

  std::thread::id maker = std::this_thread::get_id();
  std::thread::id last_caller = maker;
  bool is_aborted = false;
  int status = 0;  ///< Of a failure that came after its call had returned.

  Seat& seat() const { return board->seat(rank); }
};

using Communicators = Registry<Communicator>;

/// What `ncclGetLastError` says.
void set_last_message(const std::string& message);
/// Tells the user why.
[[noreturn]] void refuse_with(Status status, const std::string& why);

/// Tells a wait for other ranks when it cannot end.
class Vigil {
 public:
  /// To be called now and then. Returns why the wait must be given up, or else nothing. `what`
  /// is the call that waits.
  std::string objection(const Communicator& waiter, const std::vector<int>& awaited,
                        const std::string& what);
  /// Whether `objection` has not been asked for a while. It is too slow for every poll.
  bool is_due() const;

 private:
  Nanoseconds began_ = device::real_time();
  Nanoseconds asked_ = began_;
};

}  // namespace warpglass::api::nccl
