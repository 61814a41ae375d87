#pragma once

#include <functional>
#include <queue>

#include "rt/unit/dispatcher.h"
#include "rt/unit/tally.h"
#include "rt/unit/traversal.h"
#include "timing/cache.h"
#include "timing/coprocessor.h"

namespace warpglass::rt {

/// Sees each ray when it has been traced, with the index of the instance that it hit.
using RayObserver = std::function<void(const Ray& ray, const Hit& hit, uint32_t instance)>;

/// What all the units of one frame share. Each changes only its own parts.
struct Workplace {
  const gpu::Description& gpu;
  uint32_t width = 0;
  uint32_t height = 0;
  size_t geometries = 0;
  Structure structure;
  uint64_t structure_physical = 0;
  RayStack* stacks = nullptr;
  uint64_t stacks_physical = 0;
  Payload* payloads = nullptr;
  const Ending* endings = nullptr;
  uint32_t* launches_by_pixel = nullptr;
  RayObserver on_ray;
};

/// The ray tracing unit of one core, in time. It keeps many rays in flight, takes each through the
/// BVH by itself, and has the core run a shader whenever a ray needs one.
class RayUnit final : public timing::Coprocessor {
 public:
  RayUnit(const Workplace& work, unsigned core, unsigned slots);

  timing::Cycle next_event() const override;
  void step(timing::Unit& core, timing::Cycle now) override;
  void on_answer(uint16_t asker, timing::Cycle answer) override;
  void on_vacancy(uint32_t slot, timing::Cycle since) override;

  const Tally& tally() const { return tally_; }

 private:
  using Cycle = timing::Cycle;

  /// What a pixel in flight does at its next event.
  enum class Phase { HearReply, LoadRay, Fetch, Receive, CallShader };

  struct Flight {
    Traversal traversal;
    Payload payload;
    Ending ending;
    Phase phase = Phase::HearReply;
    Cycle due = 0;
    unsigned unanswered = 0;
  };

  void admit_pixels(Cycle now);
  void start_wave(timing::Unit& core, Cycle now);

  void advance(timing::Unit& core, Flight& flight, Cycle now);
  void hear_reply(Flight& flight, Cycle now);
  void fetch(timing::Unit& core, Flight& flight, Cycle now);
  void test(Flight& flight, Cycle now);
  void call_shader(timing::Unit& core, Flight& flight, Cycle now);

  void load(timing::Unit& core, Flight& flight, uint64_t address, unsigned bytes, Phase then,
            Cycle now);
  void follow_traversal(Flight& flight, Cycle moment);
  void schedule(Flight& flight, Phase phase, Cycle moment);
  timing::Cache::Line* cached_line(const Flight& flight);
  uint64_t block_in(uint32_t slot) const;
  size_t stack_index(const Flight& flight) const;
  uint64_t stack_address(const Flight& flight) const;

  const Workplace& work_;
  const gpu::RayTracing& figures_;
  unsigned core_;
  Dispatcher dispatcher_;
  timing::Cache cache_;
  timing::Resource box_pipeline_;
  timing::Resource triangle_pipeline_;

  std::vector<Flight> flights_;
  std::vector<uint16_t> free_stacks_;
  /// A flight's moment above the 16 bits of its number, soonest first.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> events_;
  uint64_t pixels_taken_ = 0;
  bool has_more_pixels_ = true;
  Cycle now_ = 0;
  Tally tally_;
};

}  // namespace warpglass::rt
