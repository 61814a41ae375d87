// Enough of CUPTI's activity API for PyTorch's profiler. Each piece of work is shown from when it
// was submitted, on the host's clock, for as long as the simulated GPU took.

#include "api/cupti/activity.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <set>

#include "api/cuda/memory/buffer.h"
#include "api/entry/binding.h"
#include "api/entry/handles.h"
#include "api/entry/libraries.h"
#include "api/system.h"

namespace warpglass::api::cupti {
namespace {

// The numbers and layouts are cupti_activity.h's.
enum Kind : uint8_t {
  Copy = 1,
  Fill = 2,
  Kernel = 3,
  RuntimeCall = 5,
  ConcurrentKernel = 10,
  ExternalId = 39
};

struct KernelRecord {
  uint32_t kind;
  uint16_t caches;
  uint16_t registers;
  uint64_t global_caches;
  uint64_t start;
  uint64_t end;
  uint64_t completed;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t static_shared;
  uint32_t dynamic_shared;
  std::array<uint32_t, 2> local_memory;
  uint32_t correlation;
  int64_t grid_id;
  const char* name;
};

/// Of a copy or a fill.
struct TransferRecord {
  uint32_t kind;
  std::array<uint8_t, 4> direction_and_sides;
  uint64_t bytes;
  uint64_t start;
  uint64_t end;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t correlation;
};

struct CallRecord {
  uint32_t kind;
  uint32_t function;
  uint64_t start;
  uint64_t end;
  uint32_t process;
  uint32_t thread;
  uint32_t correlation;
};

struct ExternalRecord {
  uint32_t kind;
  uint32_t external_kind;
  uint64_t id;
  uint32_t correlation;
};

/// Each record is padded with zeros to this, which holds the later fields of any version.
constexpr size_t kRecordBytes = 256;
constexpr int kNoMoreRecords = 12;
constexpr int kQueueEmpty = 18;

struct Pending {
  device::TaskRef task;
  uint64_t submitted;
  std::variant<KernelRecord, TransferRecord> record;
};

using Request = void (*)(std::byte** buffer, size_t* bytes, size_t* most_records);
using Complete = void (*)(void* context, uint32_t stream, std::byte* buffer, size_t bytes,
                          size_t used);

uint64_t wall_clock() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// One of the program's, for records.
struct Room {
  std::byte* buffer = nullptr;
  size_t bytes = 0;
  size_t most_records = 0;

  explicit Room(Request request) { request(&buffer, &bytes, &most_records); }
  size_t usable() const {
    const size_t records = buffer != nullptr ? bytes / kRecordBytes : 0;
    return (most_records != 0 ? std::min(records, most_records) : records) * kRecordBytes;
  }
};

struct Tracer {
  std::set<int> kinds;
  Request request = nullptr;
  Complete complete = nullptr;
  /// Asked for at the first record, since PyTorch flushes only if a buffer is out.
  std::optional<Room> room;
  uint64_t (*clock)() = wall_clock;
  std::pair<uint64_t, uint64_t> clocks_at_start{};  ///< The program's, and the wall's.
  uint32_t correlations = 0;
  std::vector<Pending> pending;
  std::string records;
  std::set<std::string> names;
  std::map<pthread_t, std::map<uint32_t, std::vector<uint64_t>>> external_ids;

  template <class Record>
  void add(const Record& record) {
    if (!kinds.contains(record.kind)) return;
    records.append(reinterpret_cast<const char*>(&record), sizeof record)
        .append(kRecordBytes - sizeof record, '\0');
  }
};

Tracer& tracer() {
  static auto& only = *new Tracer;
  return only;
}

KernelRecord kernel_record(const std::string& name, exec::Dim3 grid = {}, exec::Dim3 block = {}) {
  return {.kind = tracer().kinds.contains(Kernel) ? Kernel : ConcurrentKernel,
          .grid = {grid.x, grid.y, grid.z},
          .block = {block.x, block.y, block.z},
          .name = tracer().names.insert(name).first->c_str()};
}

uint8_t side_of(const device::Region& region) {
  return region.is_on_device() ? 3 : region.allocation ? 2 : 1;
}

/// Gives the number of the runtime's function that submits such work, or 0 if it has no record.
uint32_t fill_record(const Operation& operation, decltype(Pending::record)& made) {
  constexpr uint32_t kLaunchKernel = 211;
  constexpr uint32_t kMemcpyAsync = 41;
  constexpr uint32_t kMemsetAsync = 51;
  if (const auto* kernel = std::get_if<KernelOperation>(&operation)) {
    const device::KernelCall& call = kernel->call;
    KernelRecord record = kernel_record(call.function->kernel().name(), call.grid, call.block);
    record.registers = call.function->registers_for_block(call.block.count());
    record.static_shared = call.function->kernel().static_shared().count();
    record.dynamic_shared = call.dynamic_shared.count();
    made = record;
    return kLaunchKernel;
  }
  if (const auto* call = std::get_if<device::LibraryCall>(&operation)) {
    made = kernel_record(call->name + (call->steps.empty() ? " (not timed)" : " (estimated)"));
    return kLaunchKernel;
  }
  if (const auto* fill = std::get_if<device::Fill>(&operation)) {
    made = TransferRecord{.kind = Fill, .bytes = fill->extent.bytes().count()};
    return kMemsetAsync;
  }
  const auto* copy = std::get_if<CopyOperation>(&operation);
  if (copy == nullptr) return 0;
  const auto& [to, from] = std::tie(copy->copy.destination, copy->copy.source);
  const uint8_t direction =
      from.is_on_device() ? (to.is_on_device() ? 8 : 2) : (to.is_on_device() ? 1 : 9);
  made = TransferRecord{
      Copy, {direction, side_of(from), side_of(to)}, copy->copy.extent.bytes().count()};
  return kMemcpyAsync;
}

/// Work on one stream keeps its order.
void record_finished_work() {
  Tracer& state = tracer();
  const auto [own_start, wall_start] = state.clocks_at_start;
  const double ticks = state.clock == wall_clock
                           ? 1
                           : static_cast<double>(state.clock() - own_start) /
                                 static_cast<double>(wall_clock() - wall_start);
  std::map<uint32_t, uint64_t> free_at;
  std::erase_if(state.pending, [&](Pending& work) {
    if (!device::is_done(work.task)) return false;
    std::visit(
        [&](auto& record) {
          record.start = std::max(work.submitted, free_at[record.stream]);
          record.end = free_at[record.stream] =
              record.start + std::llround((work.task->end - work.task->begin).count() * ticks);
          state.add(record);
        },
        work.record);
    return true;
  });
}

/// The program's functions may call back, so this takes the mutex only for itself.
int flush() {
  std::unique_lock lock(the_system().mutex());
  record_finished_work();
  const Request request = tracer().request;
  const Complete complete = tracer().complete;
  const std::string records = std::exchange(tracer().records, {});
  std::optional<Room> room = std::exchange(tracer().room, std::nullopt);
  lock.unlock();
  for (std::string_view left = records; room || (!left.empty() && request != nullptr);
       room.reset()) {
    if (!room) room.emplace(request);
    if (room->usable() == 0) return kNoMoreRecords;
    const size_t used = left.copy(reinterpret_cast<char*>(room->buffer), room->usable());
    complete(nullptr, 0, room->buffer, room->bytes, used);
    left.remove_prefix(used);
  }
  return 0;
}

int next_record(const std::byte* buffer, size_t used, const std::byte** record) {
  const std::byte* next = *record != nullptr ? *record + kRecordBytes : buffer;
  if (next >= buffer + used) return kNoMoreRecords;
  *record = next;
  return 0;
}

void enable(int kind) {
  tracer().kinds.insert(kind);
  if ((kind == Kernel || kind == ConcurrentKernel) &&
      the_session().settings().mode != device::Mode::Profile)
    the_session().warn(
        "the program's own profiler shows simulated times only under `warpglass profile`");
}

void disable(int kind) {
  record_finished_work();
  tracer().kinds.erase(kind);
}

void set_buffers(Request request, Complete complete) {
  require(request != nullptr && complete != nullptr);
  std::tie(tracer().request, tracer().complete) = std::tie(request, complete);
}

void set_clock(uint64_t (*clock)()) {
  require(clock != nullptr);
  tracer().clock = clock;
  tracer().clocks_at_start = {clock(), wall_clock()};
}

void get_time(uint64_t* time) { at(time) = tracer().clock(); }
void push_id(uint32_t kind, uint64_t id) {
  tracer().external_ids[::pthread_self()][kind].push_back(id);
}

void pop_id(uint32_t kind, uint64_t* id) {
  std::vector<uint64_t>& ids = tracer().external_ids[::pthread_self()][kind];
  if (ids.empty()) refuse_as_library(kQueueEmpty);
  set_if_wanted(id, ids.back());
  ids.pop_back();
}

void finalise() { tracer().kinds.clear(); }
void subscribe(void** subscriber) { at(subscriber) = &tracer(); }

/// Profilers follow contexts through these, or else trace the API, as the records do too.
void enable_callbacks(uint32_t is_on, const void* /*subscriber*/, int domain) {
  constexpr int kResources = 3;
  if (is_on != 0 && domain != kResources)
    the_session().warn(
        "the program has asked CUPTI for callbacks from the API, and none will be made");
}

void describe(int status, const char** words) {
  at(words) = status == 0                ? "CUPTI_SUCCESS"
              : status == kNoMoreRecords ? "CUPTI_ERROR_MAX_LIMIT_REACHED"
                                         : "CUPTI_ERROR_NOT_SUPPORTED";
}

const Bindings kBindings{
    bind<answer<0, 130001>, Needs::Nothing>("cuptiGetVersion"),
    bind<describe, Needs::Nothing>("cuptiGetResultString", "cuptiGetErrorMessage"),
    bind<get_time, Needs::Nothing>("cuptiGetTimestamp"),
    bind<subscribe, Needs::Nothing>("cuptiSubscribe"),
    bind<enable_callbacks, Needs::Nothing>("cuptiEnableCallback", "cuptiEnableDomain"),
    bind<finalise, Needs::Nothing>("cuptiFinalize"),
    bind<enable, Needs::Nothing>("cuptiActivityEnable"),
    bind<disable, Needs::Nothing>("cuptiActivityDisable"),
    bind<set_buffers, Needs::Nothing>("cuptiActivityRegisterCallbacks"),
    bind<set_clock, Needs::Nothing>("cuptiActivityRegisterTimestampCallback"),
    bind<push_id, Needs::Nothing>("cuptiActivityPushExternalCorrelationId"),
    bind<pop_id, Needs::Nothing>("cuptiActivityPopExternalCorrelationId"),
    bind<answer<2, size_t{0}>, Needs::Nothing>("cuptiActivityGetNumDroppedRecords"),
    // These size buffers on the GPU, and choose among calls that get no record anyway.
    bind<answer<0>, Needs::Nothing>("cuptiActivitySetAttribute",
                                    "cuptiActivityEnable{Driver,Runtime}Api", "cuptiUnsubscribe"),
    bind_unguarded(flush, "cuptiActivityFlushAll"),
    bind_unguarded(next_record, "cuptiActivityGetNextRecord"),
};

}  // namespace

bool is_tracing() { return !tracer().kinds.empty(); }

void trace(device::Stream& queue, Operation operation,
           const std::function<void(Operation)>& submit) {
  Tracer& state = tracer();
  Pending work{};
  const uint32_t function = fill_record(operation, work.record);
  if (function == 0) return submit(std::move(operation));
  if (!state.room && state.request != nullptr) state.room.emplace(state.request);
  const uint32_t correlation = ++state.correlations;
  const uint64_t now = state.clock();
  for (const auto& [kind, ids] : state.external_ids[::pthread_self()]) {
    if (!ids.empty()) state.add(ExternalRecord{ExternalId, kind, ids.back(), correlation});
  }
  state.add(CallRecord{RuntimeCall, function, now, now + 1, static_cast<uint32_t>(::getpid()),
                       static_cast<uint32_t>(::pthread_self()), correlation});
  std::visit(
      [&](auto& record) {
        std::tie(record.context, record.stream, record.correlation) =
            std::tuple(1, queue.id, correlation);
        record.device = ordinal_of_device(queue.device);
      },
      work.record);
  submit(std::move(operation));
  work.task = queue.last;
  work.submitted = now;
  state.pending.push_back(std::move(work));
}

}  // namespace warpglass::api::cupti
