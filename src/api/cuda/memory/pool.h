#pragma once

#include <deque>
#include <set>

#include "api/cuda/memory/buffer.h"

namespace warpglass::api {

/// Where stream-ordered allocations come from. Each still has addresses of its own, so that
/// overruns are caught; the pool counts the memory that a GPU's would hold for them.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  /// A count of bytes, and the greatest that it has been.
  struct Level {
    uint64_t now = 0;
    uint64_t peak = 0;

    void set(uint64_t bytes) { peak = std::max(peak, now = bytes); }
  };

  explicit Pool(const CUmemPoolProps& properties);
  Pool(const Pool&) = delete;
  ~Pool();

  std::shared_ptr<Buffer> allocate(size_t bytes, uint64_t stream);
  /// Counts an allocation as one of its own.
  std::shared_ptr<Buffer> take_in(exec::AllocationRef allocation);
  /// The buffer's bytes may go to the stream's next allocation of its size.
  void offer(const Buffer& buffer, uint64_t stream);
  /// The program has freed it, though work on a stream may still use it.
  void note_freed(const Buffer& buffer);
  void note_gone(Buffer& buffer);
  /// Releases what it can, but keeps at least this much.
  void trim(uint64_t bytes);

  unsigned device() const { return memory_.device(); }
  bool device_has_access(unsigned index) const { return devices_with_access_[index]; }
  void set_device_access(unsigned index, bool has_access);

  const CUmemPoolProps properties;
  const exec::MemoryKind kind;
  bool host_has_access;
  Level used;
  Level reserved;
  uint64_t release_threshold = 0;
  std::array<bool, 3> reuse_policies{true, true, true};
  uint64_t token = 0;  ///< The same in every process, once it has been exported.
  bool is_imported = false;

 private:
  struct Offer {
    exec::AllocationRef allocation;
    uint64_t stream;
  };

  exec::AllocationRef take_offer(size_t bytes, uint64_t stream);
  void apply_access(Buffer& buffer) const;
  void settle();

  exec::Memory& memory_;
  exec::DeviceSet devices_with_access_;
  std::set<Buffer*> buffers_;
  uint64_t buffer_bytes_ = 0;
  Bytes set_aside_;  ///< What is reserved and in no buffer, as the device counts it.
  std::deque<Offer> offers_;
};

/// After a wait: each pool releases what it holds beyond its threshold.
void release_unused_pool_memory();
/// When the device is full.
void trim_all_pools();

}  // namespace warpglass::api
