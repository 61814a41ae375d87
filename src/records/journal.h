#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

// A journal is one file to which any number of processes append entries, each as a frame in one
// write. A frame is compressed against its writer's last one of the same type.

namespace warpglass::records {

struct Entry;

class JournalWriter {
 public:
  /// The frame to append. It is for one thread at a time, and survives `fork`.
  std::string frame(const Entry& entry);

  /// The last frame was not written whole, so the next must not lean on it.
  void restart() { process_ = 0; }

 private:
  pid_t process_ = 0;
  uint64_t id_ = 0;
  std::vector<std::string> last_by_type_;
};

struct JournalTally {
  uint64_t entries = 0;
  bool is_damaged = false;
};

/// Calls `take` on each entry that is whole, in order. It may change the entry.
JournalTally read_journal(std::istream& journal, const std::function<void(Entry&)>& take);

}  // namespace warpglass::records
