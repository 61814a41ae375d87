#include "api/cuda/shared_event.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "api/entry/binding.h"
#include "support/shared_file.h"

namespace warpglass::api {

/// One process's hold on an event that others hold too.
struct SharedEvent {
  /// Records are numbered from 1.
  struct State {
    std::atomic<uint64_t> submitted;
    std::atomic<uint64_t> reached;
    std::atomic<double> simulated_nanoseconds;  ///< At which that was.
    std::atomic<int> recorder;                  ///< The process that submitted the latest.
  };

  explicit SharedEvent(SharedFile opened)
      : file(std::move(opened)), state(std::static_pointer_cast<State>(file.map(sizeof(State)))) {}

  SharedFile file;
  std::shared_ptr<State> state;
  uint64_t own_record = 0;  ///< The latest that this process submitted.
  uint64_t awaited = 0;     ///< The one that the event's task stands for.
};

namespace {

constexpr uint64_t kEventMark = 0x746e'6576'6567'7277;

struct Handle {
  uint64_t mark = kEventMark;
  SharedFile::Name file;
};

void get_handle(CUipcEventHandle* given, Event* handle) {
  Event& event = Events::get(handle);
  require((event.flags & CU_EVENT_INTERPROCESS) != 0, CUDA_ERROR_INVALID_HANDLE);
  at(given) = {};
  if (event.shared == nullptr) {
    event.shared = std::make_shared<SharedEvent>(SharedFile::create(sizeof(SharedEvent::State)));
    device::Stream aside{.device = event.device, .last = event.task};
    if (event.task != nullptr) announce_record(event, aside);
  }
  const Handle made{.file = event.shared->file.name()};
  std::memcpy(given, &made, sizeof made);
}

void open_handle(Event** event, CUipcEventHandle given) {
  Handle handle;
  std::memcpy(static_cast<void*>(&handle), &given, sizeof handle);
  require(event != nullptr);
  require(handle.mark == kEventMark, CUDA_ERROR_MAP_FAILED);
  require(handle.file.process != ::getpid(), CUDA_ERROR_INVALID_CONTEXT);
  std::optional<SharedFile> file = SharedFile::open(handle.file);
  if (!file) {
    refuse(
        CUDA_ERROR_MAP_FAILED,
        fmt::format("{}: the event was destroyed, or its process has ended", current_call().name));
  }
  *event = Events::create(unsigned{CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING});
  (*event)->shared = std::make_shared<SharedEvent>(std::move(*file));
}

const Bindings kBindings{
    bind<get_handle>(API(cuIpcGetEventHandle), API(cudaIpcGetEventHandle)),
    bind<open_handle>(API(cuIpcOpenEventHandle), API(cudaIpcOpenEventHandle)),
};

}  // namespace

void announce_record(Event& event, device::Stream& queue) {
  if (event.shared == nullptr) return;
  const auto state = event.shared->state;
  state->recorder = ::getpid();
  const uint64_t number = event.shared->own_record = ++state->submitted;
  device_of(queue).await(queue, [state, number, record = event.task] {
    if (number > state->reached) {
      state->simulated_nanoseconds = record->end.count();
      state->reached = number;
    }
    return record;
  });
}

bool is_pending_elsewhere(const Event& event) {
  if (event.shared == nullptr) return false;
  const SharedEvent::State& state = *event.shared->state;
  const uint64_t number = state.submitted;
  return number != event.shared->own_record && state.reached < number && is_running(state.recorder);
}

void catch_up(Event& event) {
  if (event.shared == nullptr) return;
  SharedEvent& shared = *event.shared;
  const uint64_t number = shared.state->submitted;
  // A wait that is under way may not have looked since the record was reached.
  if (number == shared.own_record ||
      (number == shared.awaited && (is_done(event.task) || shared.state->reached < number)))
    return;
  shared.awaited = number;
  device::Stream aside{.device = event.device};
  const auto poll = [state = shared.state, number, recorder = shared.state->recorder.load()] {
    const bool is_abandoned = state->reached < number && !is_running(recorder);
    if (state->reached >= number)
      return device::ended_at(Nanoseconds(state->simulated_nanoseconds));
    if (!is_abandoned) return device::TaskRef();
    the_session().report_problem(
        device::Outcome::Incomplete,
        "a process waited for a shared event, and the process that recorded it ended first");
    return device::ended_at({});
  };
  event.task = device_of(aside).await(aside, poll);
}

}  // namespace warpglass::api
