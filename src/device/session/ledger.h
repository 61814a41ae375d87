#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace warpglass::device {

inline constexpr int kLimitExitStatus = 124;

/// A request, from either side, that every kernel of the session stop.
struct StopRequest {
  int exit_status = 0;
  std::string reason;
};

/// Memory that the command line shares with every process below it. It holds what must be known
/// even if a process is killed, or the disk fills.
class Ledger {
 public:
  /// Null, with the cause in errno, if the session has none.
  static std::shared_ptr<Ledger> open(const std::string& session_directory);
  static std::shared_ptr<Ledger> create(const std::string& session_directory);
  static std::string path_in(const std::string& session_directory);

  void request_stop(const StopRequest& request);
  /// A bound that was reached stands.
  void withdraw_stop();
  std::optional<StopRequest> stop_request() const;

  /// Each is counted before it is written. The Python module reads it, as the first field.
  std::atomic<uint64_t> journal_entries;
  std::atomic<bool> is_stop_answered;    ///< A kernel has said which line it was on.
  std::atomic<int64_t> unfinished_work;  ///< Launches and copies that have been submitted.
  std::atomic<uint64_t> refused_work;    ///< Whether or not the program read the error.
  std::atomic<uint64_t> launches_checked;
  std::atomic<int> journal_error;  ///< Why an entry could not be written.

 private:
  std::atomic<int> stop_status_;
  std::array<char, 256> stop_reason_{};
};

}  // namespace warpglass::device
