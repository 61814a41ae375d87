#include "timing/crossbar.h"

#include <numeric>

#include "support/workers.h"
#include "timing/memory_path.h"

namespace warpglass::timing {
namespace {

constexpr unsigned kMostShards = 16;
/// A thread with fewer requests than this to serve is not worth waking.
constexpr size_t kRequestsWorthAThread = 128;
/// The host fetches what a request will look up while it serves this many before it.
constexpr size_t kPrefetchDistance = 6;

TracedRequest traced(const Request& request) {
  constexpr std::array<std::string_view, 4> kKinds = {"read", "write", "atomic", "atomic"};
  return {Cycles(request.departure),
          request.unit,
          kKinds[static_cast<size_t>(request.kind)],
          request.line.address - request.line.address % kWindowBytes,
          request.line.sectors,
          Cycles(*request.answer - request.departure)};
}

}  // namespace

Crossbar::Crossbar(MemorySystem& memory, const Options& options, size_t units)
    : memory_(memory), options_(options) {
  const unsigned most = std::min({kMostShards, memory.banks(), static_cast<unsigned>(units)});
  shards_.resize(options.on_request ? 1 : std::clamp(options.threads, 1U, most));
  for (Shard& shard : shards_) shard.outboxes.resize(units);
  for (unsigned slice = 0; slice < memory.slices(); ++slice)
    shard_of_slice_.push_back(memory.bank_of(slice) * shards_.size() / memory.banks());
}

size_t Crossbar::take(uint32_t unit, MemoryPath& path, Cycle end) {
  return path.send_off(end, [&](Request& request) {
    memory_.route(request);
    shards_[shard_of_slice_[request.slice]].outboxes[unit].requests.push_back(request);
  });
}

void Crossbar::serve(size_t count, Cycle start, Cycle end) {
  if (count == 0) return;
  const unsigned threads = std::clamp<size_t>(count / kRequestsWorthAThread, 1, shards_.size());
  run_on_workers(threads, [&](unsigned thread) {
    for (size_t shard = thread; shard < shards_.size(); shard += threads)
      serve(shards_[shard], start, end);
  });
}

void Crossbar::serve(Shard& shard, Cycle start, Cycle end) {
  const auto for_each_request = [&](auto&& visit) {
    for (const Outbox& outbox : shard.outboxes) {
      for (const Request& request : outbox.requests)
        visit(request, std::max<Cycle>(request.departure - start, 0));
    }
  };
  // A counting sort, which keeps the order of the units.
  shard.starts.assign(end - start + 1, 0);
  for_each_request([&](const Request& /*request*/, Cycle offset) { ++shard.starts[offset + 1]; });
  std::partial_sum(shard.starts.begin(), shard.starts.end(), shard.starts.begin());
  shard.in_order.resize(shard.starts.back());
  for_each_request([&](const Request& request, Cycle offset) {
    shard.in_order[shard.starts[offset]++] = &request;
  });

  for (size_t index = 0; index < shard.in_order.size(); ++index) {
    if (index + kPrefetchDistance < shard.in_order.size())
      memory_.prefetch(*shard.in_order[index + kPrefetchDistance]);
    const Request& request = *shard.in_order[index];
    *request.answer = memory_.serve(request);
    if (options_.on_request) options_.on_request(traced(request));
  }
  for (Outbox& outbox : shard.outboxes) outbox.requests.clear();
}

}  // namespace warpglass::timing
