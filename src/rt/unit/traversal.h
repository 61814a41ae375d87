#pragma once

#include <vector>

#include "rt/masks/pieces.h"
#include "rt/shaders/interface.h"
#include "rt/unit/intersector.h"

namespace warpglass::rt {

/// A BVH's records, root first, followed by the masks that they point to.
struct Structure {
  const std::byte* bytes = nullptr;
  uint64_t address = 0;  ///< As the device sees it.

  template <class Record>
  const Record& at(uint64_t offset) const {
    return *reinterpret_cast<const Record*>(bytes + offset);
  }
};

/// One ray's way through a BVH, a block of memory at a time. It knows nothing of time.
class Traversal {
 public:
  enum class Need { Block, AnyHitShader, Nothing };

  /// What one step kept the unit's pipelines busy with.
  struct Tests {
    unsigned boxes = 0;
    unsigned triangles = 0;
  };

  explicit Traversal(const Structure& structure) : structure_(&structure) {}

  /// A shadow ray ends at the first hit that is accepted, and any other at the nearest.
  void start(const Ray& ray, bool is_shadow);

  Need need() const { return need_; }
  /// For kBlock: where it is in the structure.
  uint64_t wanted_offset() const { return wanted_ - wanted_ % kBlockBytes; }
  /// Works on that block.
  Tests step();

  /// For kAnyHitShader: the hit in question, and then the answer.
  const Hit& candidate() const { return candidates_[triangle_]; }
  void resume(bool is_accepted);

  const Ray& ray() const { return ray_; }
  const Hit& result() const { return result_; }

 private:
  enum class Stage { Inner, Instance, Quad, Stoc3Block, FullMask };

  struct Pending {
    uint32_t block = 0;
    float distance = 0;
    RecordType type = RecordType::Inner;
  };

  unsigned test_children();
  void enter_instance();
  unsigned test_triangles();
  void read_stoc3_block();
  void read_full_mask();

  void examine_candidate();
  void settle(Opacity state);
  void leave_to_shader();
  void take_pending();
  void want(Stage stage, uint64_t offset);

  const Structure* structure_;
  Ray ray_;
  Hit result_;
  Intersector in_world_;
  Intersector in_object_;
  std::vector<Pending> stack_;
  size_t top_level_entries_ = 0;  ///< Those below the instance's own, while it is in one.
  uint64_t instance_ = 0;

  Need need_ = Need::Nothing;
  Stage stage_ = Stage::Inner;
  uint64_t wanted_ = 0;

  uint64_t leaf_ = 0;
  std::array<Hit, 2> candidates_;
  unsigned triangle_ = 0;
  uint32_t piece_ = 0;  ///< In the full mask.
};

}  // namespace warpglass::rt
