#pragma once

// A call in a group does nothing until ncclGroupEnd. These speak up if that end is missing. They
// are called with the system's mutex.

namespace warpglass::api {

struct Stream;

namespace nccl {

struct Communicator;

/// This thread is about to wait for a stream or, if that is null, for all.
void warn_of_open_group(const Stream* stream);

/// This thread is about to destroy a communicator.
void require_ended_group(const Communicator& communicator);

}  // namespace nccl
}  // namespace warpglass::api
