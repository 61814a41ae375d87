#pragma once

#include <map>
#include <variant>
#include <vector>

#include "api/cuda/operation.h"

namespace warpglass::api {

/// The work that one grid has asked for. CUDA does not promise that any of it starts before the
/// grid has ended, and here none does: it is then submitted like the host's.
class Children {
 public:
  /// A stream or an event, which has meaning only within the grid.
  using Handle = uint64_t;
  static constexpr Handle kTailLaunch = 3;
  static constexpr Handle kFireAndForget = 4;

  struct Record {
    Handle event;
  };
  struct Wait {
    Handle event;
  };
  using Work = std::variant<Operation, Record, Wait>;

  Handle make_handle(uint64_t block);
  bool knows(Handle handle) const;

  /// Stream 0 is the block's own.
  void add(uint64_t block, Handle stream, Work work);
  size_t size() const { return requests_.size(); }

  /// Returns the task that ends when all of it has, or null if there is none left to submit.
  device::TaskRef submit();

 private:
  static constexpr Handle kFirstHandle = 0x1000;

  struct Request {
    uint64_t block;
    Handle stream;
    Work work;
  };

  void note_use(uint64_t block, Handle handle);

  std::vector<Request> requests_;
  std::vector<uint64_t> makers_;  ///< The block that made each handle.
  bool blocks_share_handles_ = false;
};

}  // namespace warpglass::api
