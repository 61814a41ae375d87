#include "api/nccl/group.h"

#include <algorithm>

#include "api/entry/binding.h"

namespace warpglass::api::nccl {
namespace {

using namespace std::chrono_literals;

struct Group {
  unsigned depth = 0;
  std::vector<Request> requests;
  std::vector<Setup> setups;
  std::optional<int> refusal;
};

Group& open_group() {
  // Never destroyed, since a thread's other variables may use the API as they are.
  thread_local auto& group = *new Group;
  return group;
}

/// The requests that go into one stream, and the other streams that are to wait for them.
struct Batch {
  std::shared_ptr<Stream> stream;
  std::vector<Request> requests;
  std::vector<std::shared_ptr<Stream>> joined;
};

/// A communicator's calls start when all their streams have come to them, and hold all of those.
std::vector<Batch> batches_of(std::vector<Request> requests) {
  std::vector<Batch> batches;
  for (Request& request : requests) {
    auto batch = std::ranges::find_if(batches, [&](const Batch& other) {
      if (other.stream == request.stream || std::ranges::count(other.joined, request.stream) > 0)
        return true;
      return !other.stream->capture && !request.stream->capture &&
             std::ranges::count(other.requests, request.communicator, &Request::communicator) > 0;
    });
    if (batch == batches.end()) batch = batches.insert(batch, {request.stream});
    if (batch->stream != request.stream) batch->joined.push_back(request.stream);
    batch->requests.push_back(std::move(request));
  }
  return batches;
}

bool shares_thread_with_other_rank(const Request& request) {
  const Communicator& own = *request.communicator;
  return std::ranges::any_of(Communicators::all(), [&](const auto& entry) {
    const Communicator& other = *entry.second;
    return &other != &own && other.board == own.board && other.maker == own.maker;
  });
}

/// Other work is done by the time that its call returns, and so is seen in the same order in every
/// run. So is this, unless the other ranks seem to need this thread to go on first.
void keep_host_behind(const Batch& batch) {
  static std::chrono::milliseconds patience = 20s;
  if (the_session().settings().mode == device::Mode::Run || batch.stream->capture ||
      std::ranges::any_of(batch.requests, shares_thread_with_other_rank))
    return;
  if (!the_system().tasks().wait_for_room(batch.stream->queue.last, patience)) patience /= 4;
}

void carry_out(Group group) {
  if (group.refusal) refuse(*group.refusal);
  while (true) {
    std::erase_if(group.setups, [](const Setup& setup) { return setup(); });
    if (group.setups.empty()) break;
    const device::Unlocked unlocked(the_system().mutex());
    std::this_thread::sleep_for(2ms);
  }
  const std::vector<Batch> batches = batches_of(std::move(group.requests));
  {
    const device::TaskGraph::Submission submission(the_system().tasks());
    for (const Batch& batch : batches) {
      for (const auto& other : batch.joined) batch.stream->follow(*other);
      enqueue(*batch.stream, ExchangeOperation{[requests = batch.requests](device::Stream& queue) {
        submit_exchange(queue, requests);
      }});
      for (const auto& other : batch.joined) other->follow(*batch.stream);
    }
  }
  for (const Batch& batch : batches) keep_host_behind(batch);
}

void close_unless_open() {
  if (open_group().depth == 0) carry_out(std::exchange(open_group(), {}));
}

void start() { ++open_group().depth; }

void end() {
  if (open_group().depth == 0) refuse_with(InvalidUsage, "ncclGroupEnd has no ncclGroupStart");
  --open_group().depth;
  close_unless_open();
}

const Bindings kBindings{
    bind<start, Needs::Nothing>("ncclGroupStart"),
    bind<end, Needs::Nothing>("ncclGroupEnd"),
};

}  // namespace

void add_request(const std::function<Request()>& make) {
  Group& group = open_group();
  try {
    group.requests.push_back(make());
  } catch (const Refusal& refusal) {
    if (group.depth > 0 && !group.refusal) group.refusal = refusal.status;
    throw;
  }
  close_unless_open();
}

void add_setups(std::vector<Setup> setups) {
  std::ranges::move(setups, std::back_inserter(open_group().setups));
  close_unless_open();
}

}  // namespace warpglass::api::nccl
