#include "api/cuda/device_runtime/children.h"

#include <algorithm>
#include <utility>

#include "api/system.h"

namespace warpglass::api {

Children::Handle Children::make_handle(uint64_t block) {
  makers_.push_back(block);
  return kFirstHandle + makers_.size() - 1;
}

bool Children::knows(Handle handle) const { return handle - kFirstHandle < makers_.size(); }

void Children::note_use(uint64_t block, Handle handle) {
  blocks_share_handles_ |= knows(handle) && makers_[handle - kFirstHandle] != block;
}

void Children::add(uint64_t block, Handle stream, Work work) {
  note_use(block, stream);
  if (const auto* record = std::get_if<Record>(&work)) note_use(block, record->event);
  if (const auto* wait = std::get_if<Wait>(&work)) note_use(block, wait->event);
  requests_.push_back({block, stream, std::move(work)});
}

device::TaskRef Children::submit() {
  if (requests_.empty()) return nullptr;
  std::vector<Request> requests = std::exchange(requests_, {});
  // Blocks run in any order, but a run should repeat. Where they may have agreed on one, it stands.
  if (!blocks_share_handles_) std::ranges::stable_sort(requests, {}, &Request::block);

  device::Device& device = the_device();
  std::map<std::pair<Handle, uint64_t>, device::Stream> streams;
  std::map<Handle, device::TaskRef> events;
  for (size_t index = 0; index < requests.size(); ++index) {
    auto& [block, handle, work] = requests[index];
    if (handle == kTailLaunch) continue;
    const uint64_t copy = handle == kFireAndForget ? index : knows(handle) ? 0 : block;
    const auto [entry, is_new] = streams.try_emplace({handle, copy});
    device::Stream& stream = entry->second;
    if (is_new) stream = device.make_stream();
    if (const auto* record = std::get_if<Record>(&work)) {
      events[record->event] = device.mark(stream);
    } else if (const auto* wait = std::get_if<Wait>(&work)) {
      stream.awaited.push_back(events[wait->event]);
    } else {
      api::submit(stream, std::get<Operation>(std::move(work)));
    }
  }
  device::Stream tail = device.make_stream();
  for (const auto& [key, stream] : streams) tail.awaited.push_back(stream.last);
  for (auto& [block, handle, work] : requests) {
    if (handle == kTailLaunch) api::submit(tail, std::get<Operation>(std::move(work)));
  }
  return device.mark(tail);
}

}  // namespace warpglass::api
