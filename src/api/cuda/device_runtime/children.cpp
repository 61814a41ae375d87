#include "api/cuda/device_runtime/children.h"

#include <algorithm>
#include <utility>

#include "api/system.h"

namespace warpglass::api {
namespace {

bool is_launch(const Children::Work& work) {
  const auto* operation = std::get_if<Operation>(&work);
  return operation != nullptr && std::holds_alternative<KernelOperation>(*operation);
}

}  // namespace

Children::Handle Children::make_handle(uint64_t block) {
  makers_.push_back(block);
  return kFirstHandle + makers_.size() - 1;
}

bool Children::knows(Handle handle) const { return handle - kFirstHandle < makers_.size(); }

void Children::note_use(uint64_t block, Handle handle) {
  blocks_share_handles_ |= knows(handle) && makers_[handle - kFirstHandle] != block;
}

void Children::add(uint64_t block, Handle stream, Work work, check::Precedence past) {
  note_use(block, stream);
  if (const auto* record = std::get_if<Record>(&work)) note_use(block, record->event);
  if (const auto* wait = std::get_if<Wait>(&work)) note_use(block, wait->event);
  pending_launches_ += is_launch(work) ? 1 : 0;
  (stream == kTailLaunch ? tail_requests_ : requests_)
      .push_back({block, stream, std::move(work), std::move(past)});
}

std::vector<Children::Request> Children::take_in_order(std::vector<Request>& requests) const {
  // Blocks run in any order, but a run should repeat. Where they may have agreed on one, it stands.
  if (!blocks_share_handles_) std::ranges::stable_sort(requests, {}, &Request::block);
  return std::exchange(requests, {});
}

device::Stream& Children::stream_for(const Request& request) {
  const uint64_t copy = request.stream == kFireAndForget ? streams_.size()
                        : knows(request.stream)          ? 0
                                                         : request.block;
  const auto [entry, is_new] = streams_.try_emplace({request.stream, copy});
  if (is_new) entry->second = device_.make_stream();
  return entry->second;
}

void Children::submit(device::Stream& stream, Request request) {
  pending_launches_ -= is_launch(request.work) ? 1 : 0;
  if (device_.is_checked()) device_.mark(stream)->order->after.add(request.past);
  if (const auto* record = std::get_if<Record>(&request.work)) {
    events_[record->event] = device_.mark(stream);
  } else if (const auto* wait = std::get_if<Wait>(&request.work)) {
    stream.awaited.push_back(events_[wait->event]);
  } else {
    api::submit(stream, std::get<Operation>(std::move(request.work)));
  }
}

void Children::start() {
  for (Request& request : take_in_order(requests_)) {
    device::Stream& stream = stream_for(request);
    submit(stream, std::move(request));
  }
}

device::TaskRef Children::finish(device::TaskRef parent) {
  start();
  if (streams_.empty() && tail_requests_.empty()) return nullptr;
  device::Stream tail = device_.make_stream();
  tail.last = std::move(parent);
  for (const auto& [key, stream] : std::exchange(streams_, {})) tail.awaited.push_back(stream.last);
  for (Request& request : take_in_order(tail_requests_)) submit(tail, std::move(request));
  return device_.mark(tail);
}

}  // namespace warpglass::api
