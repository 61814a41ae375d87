#include "rt/unit/ray_unit.h"

#include "timing/unit.h"

namespace warpglass::rt {
namespace {

using Need = Traversal::Need;

constexpr unsigned kStackBits = 16;
constexpr uint32_t kTileSide = 8;
constexpr uint32_t kTilePixels = kTileSide * kTileSide;

/// Bits 0, 2 and 4: one coordinate of a pixel along the Z-shaped curve through its tile.
uint32_t even_bits(uint32_t bits) { return (bits & 1) | (bits >> 1 & 2) | (bits >> 2 & 4); }

}  // namespace

RayUnit::RayUnit(const Workplace& work, unsigned core, unsigned slots)
    : work_(work),
      figures_(work.gpu.ray_tracing),
      core_(core),
      dispatcher_(work.gpu.unit.wave_width, slots, figures_.dispatch_wait),
      cache_({.line = Bytes(kBlockBytes), .sector = Bytes(kBlockBytes)}, figures_.cache),
      flights_(figures_.rays, {Traversal(work.structure)}) {
  for (unsigned stack = figures_.rays; stack-- > 0;) free_stacks_.push_back(stack);
  tally_.geometries.resize(work.geometries);
  admit_pixels(0);
}

timing::Cycle RayUnit::next_event() const {
  const Cycle ray =
      events_.empty() ? timing::kNever : static_cast<Cycle>(events_.top() >> kStackBits);
  return std::max(std::min(ray, dispatcher_.next_start()), now_);
}

void RayUnit::step(timing::Unit& core, Cycle now) {
  now_ = now;
  while (!events_.empty() && static_cast<Cycle>(events_.top() >> kStackBits) <= now) {
    Flight& flight = flights_[static_cast<uint16_t>(events_.top())];
    events_.pop();
    advance(core, flight, now);
  }
  while (dispatcher_.next_start() <= now) start_wave(core, now);
}

void RayUnit::on_answer(uint16_t asker, Cycle answer) {
  Flight& flight = flights_[asker];
  flight.due = std::max(flight.due, answer);
  if (--flight.unanswered == 0) schedule(flight, flight.phase, flight.due);
}

void RayUnit::on_vacancy(uint32_t slot, Cycle since) {
  const Ending* ending = work_.endings + block_in(slot) * work_.gpu.unit.wave_width;
  for (const Payload& payload : dispatcher_.wave_in(slot)) {
    flights_[payload.stack].ending = *ending++;
    schedule(flights_[payload.stack], Phase::HearReply, since);
  }
  dispatcher_.end_wave(slot);
  now_ = std::max(now_, since);
}

/// Tiles are dealt out to the cores in turn. Pixels start a whole wave at a time, so that
/// neighbouring rays travel together.
void RayUnit::admit_pixels(Cycle now) {
  const size_t wave = std::min(work_.gpu.unit.wave_width, figures_.rays);
  const uint32_t tiles_across = divide_rounding_up(work_.width, kTileSide);
  for (size_t wanted = free_stacks_.size() / wave * wave; wanted > 0 && has_more_pixels_;) {
    const uint64_t tile = pixels_taken_ / kTilePixels * work_.gpu.units + core_;
    const uint32_t within = pixels_taken_++ % kTilePixels;
    const uint64_t top = tile / tiles_across * kTileSide;
    const uint16_t x = tile % tiles_across * kTileSide + even_bits(within);
    const uint16_t y = top + even_bits(within >> 1);
    has_more_pixels_ = top < work_.height;
    if (!has_more_pixels_ || x >= work_.width || y >= work_.height) continue;
    const uint16_t stack = free_stacks_.back();
    free_stacks_.pop_back();
    flights_[stack].payload = {Shader::Generate, stack, x, y};
    dispatcher_.call(flights_[stack].payload, now);
    --wanted;
  }
}

void RayUnit::start_wave(timing::Unit& core, Cycle now) {
  const uint32_t slot = dispatcher_.start_wave();
  const std::span wave = dispatcher_.wave_in(slot);
  const uint64_t block = block_in(slot);
  const std::span lanes(work_.payloads + block * work_.gpu.unit.wave_width,
                        work_.gpu.unit.wave_width);
  std::fill(std::ranges::copy(wave, lanes.begin()).out, lanes.end(), Payload{});
  if (wave.front().shader == Shader::AnyHit) ++tally_.any_hit_waves;
  core.assign(slot, block, now + figures_.dispatch_latency.count());
}

void RayUnit::advance(timing::Unit& core, Flight& flight, Cycle now) {
  switch (flight.phase) {
    case Phase::HearReply: return hear_reply(flight, now);
    case Phase::LoadRay:
      return load(core, flight, stack_address(flight), sizeof(Ray), Phase::Fetch, now);
    case Phase::Fetch: return fetch(core, flight, now);
    case Phase::Receive:
      if (timing::Cache::Line* line = cached_line(flight)) line->valid = 1;
      return test(flight, now);
    case Phase::CallShader: return call_shader(core, flight, now);
  }
}

void RayUnit::hear_reply(Flight& flight, Cycle now) {
  const auto [reply, alpha_tests] = flight.ending;
  if (reply == Reply::PixelDone) {
    free_stacks_.push_back(flight.payload.stack);
    admit_pixels(now);
  } else if (reply == Reply::Trace || reply == Reply::TraceShadow) {
    ++tally_.rays;
    if (reply == Reply::TraceShadow) ++tally_.shadow_rays;
    flight.traversal.start(work_.stacks[stack_index(flight)].ray, reply == Reply::TraceShadow);
    schedule(flight, Phase::LoadRay, now);
  } else {
    tally_.geometries[flight.traversal.candidate().geometry] += {1, alpha_tests};
    ++work_.launches_by_pixel[size_t{flight.payload.y} * work_.width + flight.payload.x];
    flight.traversal.resume(reply == Reply::AcceptHit);
    follow_traversal(flight, now);
  }
}

void RayUnit::fetch(timing::Unit& core, Flight& flight, Cycle now) {
  const timing::Cache::Line* line = cached_line(flight);
  if (line != nullptr && line->valid != 0) {
    ++tally_.cache_hits;
    return test(flight, now);
  }
  load(core, flight, work_.structure_physical + flight.traversal.wanted_offset(), kBlockBytes,
       Phase::Receive, now);
}

void RayUnit::test(Flight& flight, Cycle now) {
  const auto [boxes, triangles] = flight.traversal.step();
  ++tally_.fetches;
  tally_.box_tests += boxes;
  tally_.triangle_tests += triangles;
  Cycle start = now;
  // A node takes its whole turn in the pipeline, however few children it has.
  if (boxes != 0) start = box_pipeline_.reserve(now, kNodeWidth / figures_.box_tests);
  if (triangles != 0) start = triangle_pipeline_.reserve(now, triangles / figures_.triangle_tests);
  follow_traversal(flight, start + figures_.step_latency.count());
}

void RayUnit::call_shader(timing::Unit& core, Flight& flight, Cycle now) {
  const Access write = core.access_for_coprocessor(machine::Action::Store,
                                                   stack_address(flight) + offsetof(RayStack, hit),
                                                   sizeof(Hit), flight.payload.stack, now);
  if (!write.is_accepted) return schedule(flight, Phase::CallShader, write.done);

  const Traversal& traversal = flight.traversal;
  const bool is_over = traversal.need() == Need::Nothing;
  const Hit& hit = is_over ? traversal.result() : traversal.candidate();
  const bool is_found = (hit.flags & Hit::kFound) != 0;
  work_.stacks[stack_index(flight)].hit = hit;
  flight.payload.shader = !is_over                               ? Shader::AnyHit
                          : (hit.flags & Hit::kOfShadowRay) != 0 ? Shader::Light
                          : is_found                             ? Shader::ClosestHit
                                                                 : Shader::Miss;
  dispatcher_.call(flight.payload, now);
  if (is_over && work_.on_ray) {
    const Structure& structure = work_.structure;
    work_.on_ray(traversal.ray(), hit,
                 is_found ? structure.at<InstanceLeaf>(hit.instance - structure.address).index : 0);
  }
}

/// Reads through the core's first cache, and goes on to phase `then` when the data has come.
void RayUnit::load(timing::Unit& core, Flight& flight, uint64_t address, unsigned bytes, Phase then,
                   Cycle now) {
  const Access read =
      core.access_for_coprocessor(machine::Action::Load, address, bytes, flight.payload.stack, now);
  if (read.is_accepted) flight.phase = then;
  flight.due = read.done;
  flight.unanswered = read.unanswered;
  if (read.unanswered == 0) schedule(flight, flight.phase, read.done);
}

void RayUnit::follow_traversal(Flight& flight, Cycle moment) {
  const bool needs_block = flight.traversal.need() == Need::Block;
  schedule(flight, needs_block ? Phase::Fetch : Phase::CallShader, moment);
}

void RayUnit::schedule(Flight& flight, Phase phase, Cycle moment) {
  flight.phase = phase;
  events_.push(static_cast<uint64_t>(moment) << kStackBits | flight.payload.stack);
}

/// Null if the unit has no cache of its own.
timing::Cache::Line* RayUnit::cached_line(const Flight& flight) {
  if (!cache_.exists()) return nullptr;
  return &cache_.use(flight.traversal.wanted_offset() / kBlockBytes).line;
}

uint64_t RayUnit::block_in(uint32_t slot) const { return uint64_t{slot} * work_.gpu.units + core_; }

size_t RayUnit::stack_index(const Flight& flight) const {
  return size_t{core_} * figures_.rays + flight.payload.stack;
}

uint64_t RayUnit::stack_address(const Flight& flight) const {
  return work_.stacks_physical + stack_index(flight) * sizeof(RayStack);
}

}  // namespace warpglass::rt
