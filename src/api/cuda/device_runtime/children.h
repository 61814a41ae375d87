#pragma once

#include <map>
#include <variant>
#include <vector>

#include "api/cuda/operation.h"

namespace warpglass::api {

/// The work that one grid has asked for. CUDA does not promise that any of it starts before the
/// grid has ended, and here it does so only if the grid waits. It is submitted like the host's.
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

  explicit Children(device::Device& device) : device_(device) {}

  Handle make_handle(uint64_t block);
  bool knows(Handle handle) const;

  /// Stream 0 is the block's own. `past` is what `check` knows to precede the request.
  void add(uint64_t block, Handle stream, Work work, check::Precedence past);
  /// The launches that have not been submitted.
  size_t pending_launches() const { return pending_launches_; }

  bool can_start() const { return !requests_.empty(); }
  /// Submits all but the tail launches.
  void start();
  /// Submits the rest. Returns the task that ends when all of it has, or null if there is none.
  device::TaskRef finish(device::TaskRef parent);

 private:
  static constexpr Handle kFirstHandle = 0x1000;

  struct Request {
    uint64_t block;
    Handle stream;
    Work work;
    check::Precedence past;
  };

  void note_use(uint64_t block, Handle handle);
  std::vector<Request> take_in_order(std::vector<Request>& requests) const;
  device::Stream& stream_for(const Request& request);
  void submit(device::Stream& stream, Request request);

  device::Device& device_;
  std::vector<Request> requests_;
  std::vector<Request> tail_requests_;
  size_t pending_launches_ = 0;
  /// By handle, and by which of its copies it is: each block has its own stream 0.
  std::map<std::pair<Handle, uint64_t>, device::Stream> streams_;
  std::map<Handle, device::TaskRef> events_;
  std::vector<uint64_t> makers_;  ///< The block that made each handle.
  bool blocks_share_handles_ = false;
};

}  // namespace warpglass::api
