#include "timing/copy_engine.h"

#include <utility>

namespace warpglass::timing {
namespace {

/// More would arrive in bursts that the engine does not make; fewer only cost host time.
constexpr size_t kLinesAtOnce = 8;

}  // namespace

Completion::Ref CopyEngine::start(const Footprint& footprint, std::span<const LineAccess> lines,
                                  machine::Traits traits, Cycle now) {
  const gpu::CopyEngine& figures = gpu_.copy_engine;
  if (footprint.reads_map && !std::exchange(has_map_, true))
    setup_.hold_until(now + figures.map_latency.count());
  const Cycle due =
      setup_.reserve(now, static_cast<double>(figures.interval.count())) + figures.latency.count();
  const RequestKind kind = !footprint.writes_global ? RequestKind::Read
                           : traits.reduces         ? RequestKind::Atomic
                                                    : RequestKind::Write;
  copies_.push_back({due,
                     kind,
                     {lines.begin(), lines.end()},
                     footprint.remote_sectors,
                     std::make_shared<Completion>()});
  return copies_.back().done;
}

void CopyEngine::step(Cycle now, Cycle quantum_end) {
  Copy& copy = copies_.front();
  const auto lines = std::span(copy.lines)
                         .subspan(copy.sent)
                         .first(std::min(copy.lines.size() - copy.sent, kLinesAtOnce));
  if (!path_.has_room(lines.size())) {
    next_ = quantum_end;
    return;
  }
  const bool reads = copy.kind == RequestKind::Read;
  const MemoryPath::Listener listener =
      reads ? answers_.listen(copy.done, Stall::BulkCopy) : MemoryPath::Listener{};
  const MemoryPath::Timing timing = path_.transfer(copy.kind, lines, now, listener);
  copy.done->add_part();
  if (reads) answers_.expect(listener, timing.unanswered);
  copy.done->end_part(timing.done, Stall::BulkCopy);

  // Each request takes a turn, however little of its line it asks for.
  const double bytes = static_cast<double>(lines.size() * kWindowBytes);
  port_.reserve(now, bytes / gpu_.copy_engine.bytes_per_clock);
  next_ = std::max({now + 1, port_.free_at(), timing.accepted});
  copy.sent += lines.size();
  if (copy.sent != copy.lines.size()) return;

  // Only a copy between two units' shared memories has no lines.
  const Cycle end = copy.lines.empty() ? path_.cross_to_unit(copy.remote_sectors, now) : next_;
  const Completion::Ref done = std::move(copy.done);
  copies_.pop_front();
  done->end_part(end, Stall::BulkCopy);
}

}  // namespace warpglass::timing
