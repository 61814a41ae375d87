#include "device/links.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "exec/memory.h"

namespace warpglass::device {
namespace {

bool has_own_link(const gpu::Description& gpu) { return gpu.peer.kind == "nvlink"; }

GigabytesPerSecond host_rate(const gpu::Description& gpu) {
  return gpu.host.bandwidth * gpu.host.efficiency;
}

GigabytesPerSecond peer_rate(const gpu::Description& gpu) {
  return has_own_link(gpu) ? gpu.peer.bandwidth * gpu.peer.efficiency : host_rate(gpu);
}

}  // namespace

Nanoseconds time_peer_copy(const gpu::Description& gpu, Bytes size, bool is_direct) {
  if (is_direct) return gpu.peer.latency + duration_of(size, peer_rate(gpu));
  // The upload of one part overlaps the download of the next.
  return gpu.host.latency * 2 + duration_of(size, host_rate(gpu));
}

Bytes estimate_peer_traffic(const exec::Launch& launch, Bytes touched) {
  std::set<uint64_t> seen;
  double all = 0;
  double remote = 0;
  exec::DeviceAddress pointer = 0;
  for (size_t at = 0; at + sizeof pointer <= launch.parameters.size(); at += sizeof pointer) {
    std::memcpy(&pointer, &launch.parameters[at], sizeof pointer);
    const exec::AllocationRef allocation = launch.memory->find(pointer);
    if (!allocation || !seen.insert(allocation->id).second) continue;
    all += static_cast<double>(allocation->size);
    if (allocation->device != launch.memory->device() && !is_host_visible(allocation->kind))
      remote += static_cast<double>(allocation->size);
  }
  if (remote == 0) return {};
  return Bytes(static_cast<uint64_t>(static_cast<double>(touched.count()) * remote / all));
}

void LinkLoad::send(Bytes size, unsigned steps) {
  sending_ += duration_of(size, peer_rate(gpu_));
  steps_ = std::max(steps_, steps);
}

void LinkLoad::receive(Bytes size, unsigned steps) {
  receiving_ += duration_of(size, peer_rate(gpu_));
  steps_ = std::max(steps_, steps);
}

void LinkLoad::all_reduce(Bytes size, unsigned ranks) {
  const unsigned steps = 2 * (ranks - 1);
  Nanoseconds time = duration_of(size * steps / ranks, peer_rate(gpu_));
  // A switch that adds takes each rank's data once, however many ranks there are.
  if (has_own_link(gpu_) && gpu_.peer.collective_efficiency > 0)
    time = std::min(time, duration_of(size, peer_rate(gpu_) * gpu_.peer.collective_efficiency));
  sending_ += time;
  receiving_ += time;
  steps_ = std::max(steps_, steps);
}

Nanoseconds LinkLoad::time() const {
  return gpu_.peer.collective_latency + gpu_.peer.step_latency * steps_ +
         std::max(sending_, receiving_);
}

}  // namespace warpglass::device
