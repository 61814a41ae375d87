// The runner of `check`: it shows all work to the checkers, and records what they find.

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "check/checker.h"
#include "device/runner.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

const link_map* object_at(const void* address) {
  Dl_info info{};
  link_map* object = nullptr;
  ::dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return object;
}

/// The program's own frames, each as a file and an address in it, for the command line to look up.
Json json_of(const exec::CallStack& calls) {
  Json frames = Json::array();
  for (const void* address : calls) {
    const link_map* object = object_at(address);
    if (object == nullptr || object == object_at(reinterpret_cast<const void*>(&object_at)))
      continue;
    std::error_code ignored;
    const std::string path =
        *object->l_name != '\0' ? object->l_name
                                : std::filesystem::read_symlink("/proc/self/exe", ignored).string();
    // A return address belongs to the instruction after the call.
    frames.push_back({path, reinterpret_cast<uintptr_t>(address) - object->l_addr - 1});
  }
  return frames;
}

Json json_of(const check::Event& event) {
  const check::Place& place = event.place;
  Json record = {{"kernel", plain_function_name(place.kernel)},
                 {"file", place.file},
                 {"line", place.line},
                 {"action", event.action}};
  if (place.kernel.empty()) record["calls"] = json_of(place.host_calls);
  if (event.block) record["block"] = {event.block->x, event.block->y, event.block->z};
  if (event.thread) record["thread"] = {event.thread->x, event.thread->y, event.thread->z};
  return record;
}

void record(const Session& session, const check::Finding& finding) {
  Json entry = {{"kind", check::kKindNames[static_cast<size_t>(finding.kind)]}};
  entry.update(json_of(finding.event));
  entry.update(
      {{"message", finding.message}, {"advice", finding.advice}, {"count", finding.count}});
  if (finding.other) entry["other"] = json_of(*finding.other);
  if (const exec::AllocationRef& allocation = finding.allocation) {
    Json& described = entry["allocation"] = {{"address", allocation->address},
                                             {"bytes", allocation->size},
                                             {"label", allocation->label}};
    described["made"] = {{"calls", json_of(allocation->made_by)}};
    if (!allocation->freed_by.empty())
      described["freed"] = {{"calls", json_of(allocation->freed_by)}};
  }
  session.append_record(finding.is_note ? "notes" : "findings", entry);
}

check::Box box_of(const Region& region, const Extent& extent) {
  return {region.allocation,
          region.address,
          {extent.width, extent.height, extent.depth},
          region.row_pitch,
          region.slice_pitch};
}

class CheckingRunner : public Runner {
 public:
  CheckingRunner(Session& session, const gpu::Description& gpu, exec::Memory& memory)
      : Runner(session),
        memory_(memory),
        checker_(memory, gpu.unit.lockstep_lanes,
                 [&session](const check::Finding& finding) { record(session, finding); }) {}

  Nanoseconds launch(const exec::Launch& launch, unsigned /*registers*/, const Slot& slot,
                     const Progress& progress) override {
    // The first is recorded at once, in case the program does not reach its end.
    if (launches_++ == 0) session().append_record("launches_checked", 1);
    const auto blocks = static_cast<double>(launch.grid.count());
    checker_.launch(
        launch, *slot.order, [&](uint64_t started) { progress(started / blocks); }, slot.yield);
    return {};
  }

  Nanoseconds copy(const Copy& copy, const Slot& slot) override {
    checker_.copy(box_of(copy.destination, copy.extent), box_of(copy.source, copy.extent),
                  *slot.order);
    return Runner::copy(copy, slot);
  }

  Nanoseconds fill(const Fill& fill, const Slot& slot) override {
    checker_.access(box_of(fill.destination, fill.extent), true, "fill", *slot.order);
    return Runner::fill(fill, slot);
  }

  Nanoseconds call_library(const LibraryCall& call, const Slot& slot) override {
    for (const auto& [region, extent] : call.reads) {
      checker_.access(box_of(region, extent), false, "read by " + call.name, *slot.order);
      if (call.computes) checker_.require_written(box_of(region, extent), call.name, *slot.order);
    }
    for (const auto& [region, extent] : call.writes)
      checker_.access(box_of(region, extent), true, "write by " + call.name, *slot.order);
    checker_.perform(call.perform, call.name, *slot.order);
    return {};
  }

  void finish() override {
    if (launches_ > 1) session().append_record("launches_checked", std::exchange(launches_, 1) - 1);
    checker_.flush();
  }

  void shut_down() override {
    // A forked child has a copy of the checker, whose findings are not its own.
    if (::getpid() != process_) return;
    session().settings().finds_leaks ? checker_.report_leaks() : checker_.flush();
  }

  bool report_bad_pointer(uint64_t address, const std::string& action,
                          const std::string& message) override {
    const exec::AllocationRef live = memory_.find(address);
    const exec::AllocationRef freed = live ? nullptr : memory_.find_freed(address);
    checker_.report({.kind = freed ? check::Kind::UseAfterFree : check::Kind::OutOfBounds,
                     .event = {{.host_calls = exec::current_call_stack()}, action},
                     .message = message,
                     .advice = freed ? "set a pointer to null once it has been freed"
                               : action.find("Free") != std::string::npos
                                   ? "free the very pointer that the allocation returned"
                                   : "check the pointer, the size in bytes and the direction",
                     .allocation = live ? live : freed});
    return true;
  }

 private:
  const exec::Memory& memory_;
  const pid_t process_ = ::getpid();
  check::Checker checker_;
  uint64_t launches_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_checking_runner(Session& session, const gpu::Description& gpu,
                                             exec::Memory& memory) {
  return std::make_unique<CheckingRunner>(session, gpu, memory);
}

}  // namespace warpglass::device
