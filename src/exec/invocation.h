#pragma once

#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "exec/call.h"

namespace warpglass::exec {

/// One thread's call to a function that the driver supplies.
class Invocation {
 public:
  Invocation(Warp& warp, const Op& op, unsigned lane)
      : warp_(warp), op_(op), details_(op.details_as<CallDetails>()), lane_(lane) {}

  Warp& warp() const { return warp_; }
  const Op& op() const { return op_; }
  unsigned lane() const { return lane_; }
  size_t argument_count() const { return details_.arguments.size(); }

  template <class Value = uint64_t>
  Value argument(size_t index) const {
    const Place& place = details_.arguments.at(index);
    Value value{};
    std::memcpy(static_cast<void*>(&value), place.locate(warp_, warp_.frame(), lane_),
                std::min<size_t>(place.bytes, sizeof value));
    return value;
  }
  void set_result(uint64_t value) const;

  /// These take generic addresses. Observers see what is written, but not what is read.
  uint64_t read(uint64_t address, unsigned bytes) const;
  std::string string_at(uint64_t address) const;
  void write(uint64_t address, std::span<const std::byte> bytes) const;

  /// `what`, followed by the kernel, the thread and the line.
  std::string describe(const std::string& what) const { return warp_.describe(op_, lane_, what); }

 private:
  Warp& warp_;
  const Op& op_;
  const CallDetails& details_;
  unsigned lane_;
};

/// The part of CUDA's runtime that kernels call, above all to launch kernels.
class DeviceRuntime {
 public:
  virtual ~DeviceRuntime() = default;
  /// `name` is the host's, less its "cuda". Any thread may call it.
  virtual void call(std::string_view name, const Invocation& invocation) = 0;
  /// The grid may be waiting for what it has launched, so that need not wait for its end.
  virtual void start_children() = 0;
};

}  // namespace warpglass::exec
