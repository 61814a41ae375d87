#pragma once

#include "api/cuda/stream.h"
#include "api/nccl/communicator.h"

// Between ncclGroupStart and ncclGroupEnd a thread's calls are only noted. A call outside them is
// a group of its own.

namespace warpglass::api::nccl {

/// A collective, a send or a receive, whose arguments have been checked.
struct Request {
  std::shared_ptr<Communicator> communicator;
  std::shared_ptr<Stream> stream;
  Signature signature;
  device::LibraryCall::Operand source;
  device::LibraryCall::Operand destination;
  std::optional<Factor> factor;
};

/// The making of a communicator. It is called until it returns true, and never waits.
using Setup = std::function<bool()>;

/// If `make` refuses, so does the end of the group, which then does nothing.
void add_request(const std::function<Request()>& make);
void add_setups(std::vector<Setup> setups);

/// Puts requests of one device in a queue, to be carried out together.
void submit_exchange(device::Stream& queue, const std::vector<Request>& requests);

}  // namespace warpglass::api::nccl
