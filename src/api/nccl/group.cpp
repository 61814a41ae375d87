#include "api/nccl/group.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "api/entry/binding.h"
#include "api/entry/refused_work.h"
#include "api/nccl/open_groups.h"
#include "device/host_place.h"

namespace warpglass::api::nccl {
namespace {

using namespace std::chrono_literals;

struct Group {
  unsigned depth = 0;
  std::vector<Request> requests;
  std::vector<Setup> setups;
  std::optional<int> refusal;
  exec::CallStack started_by;
  pid_t process = 0;  ///< A forked child has a copy.
  bool is_reported = false;
};

Group& open_group() {
  // Never destroyed, since a thread's other variables may use the API as they are.
  thread_local auto& group = *new Group;
  return group;
}

/// Of all threads.
std::set<Group*>& unended_groups() {
  static auto& groups = *new std::set<Group*>;
  return groups;
}

void report_unended(Group& group, const char* when) {
  if (std::exchange(group.is_reported, true)) return;
  note_unread_error(
      {.kind = std::string(records::kApiKind.name),
       .event = {.place = device::place_of(group.started_by), .action = "ncclGroupStart"},
       .message =
           fmt::format("a group of NCCL calls was still open {}, so none of them was made", when),
       .advice = "match each ncclGroupStart with an ncclGroupEnd",
       .program = device::path_of_program()});
}

void report_unended_groups() {
  const std::lock_guard lock(the_system().mutex());
  for (Group* group : unended_groups()) {
    if (group->process == ::getpid() && !(group->requests.empty() && group->setups.empty()))
      report_unended(*group, "when the program ended");
  }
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

void start() {
  [[maybe_unused]] static const int kAtExit = std::atexit(report_unended_groups);
  Group& group = open_group();
  if (group.depth++ > 0) return;
  group.started_by = exec::current_call_stack();
  group.process = ::getpid();
  unended_groups().insert(&group);
}

void end() {
  if (open_group().depth == 0) refuse_with(InvalidUsage, "ncclGroupEnd has no ncclGroupStart");
  if (--open_group().depth == 0) unended_groups().erase(&open_group());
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

void warn_of_open_group(const Stream* stream) {
  const auto is_for_it = [&](const Request& request) {
    return stream == nullptr || request.stream.get() == stream;
  };
  // That may be meant, as when a loop in the group uploads what it sends next.
  if (unended_groups().empty() || std::ranges::none_of(open_group().requests, is_for_it)) return;
  the_session().warn(fmt::format(
      "{} does not wait for the NCCL calls of an open group; they start at ncclGroupEnd",
      current_call().name));
}

void require_ended_group(const Communicator& communicator) {
  const auto is_its = [&](const Request& request) {
    return request.communicator.get() == &communicator;
  };
  if (std::ranges::any_of(open_group().requests, is_its))
    report_unended(open_group(), "at ncclCommDestroy");
}

void add_setups(std::vector<Setup> setups) {
  std::ranges::move(setups, std::back_inserter(open_group().setups));
  close_unless_open();
}

}  // namespace warpglass::api::nccl
