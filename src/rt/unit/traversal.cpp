#include "rt/unit/traversal.h"

namespace warpglass::rt {
namespace {

Opacity state_in(uint64_t opaque, uint64_t transparent, uint32_t piece) {
  if ((opaque >> piece & 1) != 0) return Opacity::Opaque;
  return (transparent >> piece & 1) != 0 ? Opacity::Transparent : Opacity::UnknownOpaque;
}

}  // namespace

void Traversal::start(const Ray& ray, bool is_shadow) {
  ray_ = ray;
  result_ = {.distance = ray.far, .flags = is_shadow ? Hit::kOfShadowRay : 0};
  in_world_ = Intersector(ray.origin, ray.direction);
  stack_.clear();
  instance_ = 0;
  want(Stage::Inner, 0);
}

void Traversal::want(Stage stage, uint64_t offset) {
  need_ = Need::Block;
  stage_ = stage;
  wanted_ = offset;
}

Traversal::Tests Traversal::step() {
  switch (stage_) {
    case Stage::Inner: return {.boxes = test_children()};
    case Stage::Quad: return {.triangles = test_triangles()};
    // A transform is about as much arithmetic as a triangle.
    case Stage::Instance: enter_instance(); return {.triangles = 1};
    case Stage::Stoc3Block: read_stoc3_block(); break;
    case Stage::FullMask: read_full_mask(); break;
  }
  return {};
}

void Traversal::take_pending() {
  while (!stack_.empty() && stack_.back().distance >= result_.distance) stack_.pop_back();
  if (stack_.empty()) {
    need_ = Need::Nothing;
    return;
  }
  if (stack_.size() <= top_level_entries_) instance_ = 0;
  const Pending next = stack_.back();
  stack_.pop_back();
  const Stage stage = next.type == RecordType::Inner  ? Stage::Inner
                      : next.type == RecordType::Quad ? Stage::Quad
                                                      : Stage::Instance;
  want(stage, uint64_t{next.block} * kBlockBytes);
}

/// Leaves the children that the ray enters on the stack, with the nearest on top.
unsigned Traversal::test_children() {
  const auto& node = structure_->at<InnerNode>(wanted_);
  const std::array entries =
      (instance_ == 0 ? in_world_ : in_object_).enter(node, ray_.near, result_.distance);
  const size_t first = stack_.size();
  uint32_t block = wanted_ / kBlockBytes + node.first_child;
  unsigned child = 0;
  for (; child < kNodeWidth && node.has_child(child); block += node.children[child++].blocks) {
    if (entries[child] == kInfinity) continue;
    stack_.push_back({block, entries[child], node.type_of(child)});
    for (size_t i = stack_.size() - 1; i > first && stack_[i].distance > stack_[i - 1].distance;
         --i)
      std::swap(stack_[i], stack_[i - 1]);
  }
  take_pending();
  return child;
}

void Traversal::enter_instance() {
  const auto& leaf = structure_->at<InstanceLeaf>(wanted_);
  instance_ = structure_->address + wanted_;
  top_level_entries_ = stack_.size();
  in_object_ = Intersector(leaf.to_object * (ray_.origin - leaf.origin_in_world),
                           leaf.to_object * ray_.direction);
  want(Stage::Inner, leaf.root - structure_->address);
}

unsigned Traversal::test_triangles() {
  leaf_ = wanted_;
  const auto& leaf = structure_->at<QuadLeaf>(leaf_);
  for (unsigned i = 0; i < candidates_.size(); ++i) {
    candidates_[i].distance = kInfinity;
    if (i >= leaf.triangle_count()) continue;
    const auto crossing = in_object_.cross(leaf.corners_of(i));
    if (!crossing || !(crossing->distance > ray_.near)) continue;
    candidates_[i] = {.distance = crossing->distance,
                      .u = crossing->u,
                      .v = crossing->v,
                      .flags = result_.flags | Hit::kFound,
                      .geometry = leaf.geometry,
                      .primitive = leaf.primitive + i * leaf.primitive_delta,
                      .instance = instance_};
  }
  triangle_ = 0;
  examine_candidate();
  return leaf.triangle_count();
}

void Traversal::examine_candidate() {
  while (triangle_ < candidates_.size() && candidate().distance >= result_.distance) ++triangle_;
  if (triangle_ == candidates_.size()) return take_pending();
  const auto& leaf = structure_->at<QuadLeaf>(leaf_);
  if (leaf.is_opaque) return resume(true);
  if ((leaf.emulated >> triangle_ & 1) != 0) return leave_to_shader();

  const uint32_t piece = piece_at(candidate().u, candidate().v, QuadLeaf::kLevel);
  const Opacity state = triangle_ == 0
                            ? state_in(leaf.first_opaque, leaf.first_transparent, piece)
                            : state_in(leaf.second_opaque, leaf.second_transparent, piece);
  if (is_known(state) || leaf.subtype != QuadLeaf::kStoc3Subtype) return settle(state);
  want(Stage::Stoc3Block, leaf_ + kBlockBytes);
}

void Traversal::read_stoc3_block() {
  const auto& block = structure_->at<Stoc3Block>(wanted_);
  const auto& [opaque, transparent] = block.pieces[triangle_];
  const Stoc3Block::FullMask& full = block.full[triangle_];
  if ((full.is_emulated & 1) != 0) return leave_to_shader();
  const Hit& hit = candidate();
  const Opacity state = state_in(opaque, transparent, piece_at(hit.u, hit.v, Stoc3Block::kLevel));
  if (is_known(state) || full.address == 0) return settle(state);
  piece_ = piece_at(hit.u, hit.v, full.level);
  want(Stage::FullMask, full.address - structure_->address + piece_ / kPiecesPerByte);
}

void Traversal::read_full_mask() {
  settle(state_at(&structure_->at<uint8_t>(wanted_), piece_ % kPiecesPerByte));
}

void Traversal::settle(Opacity state) {
  if (is_known(state)) return resume(state == Opacity::Opaque);
  need_ = Need::AnyHitShader;
}

void Traversal::leave_to_shader() {
  candidates_[triangle_].flags |= Hit::kNeedsSoftwareMask;
  need_ = Need::AnyHitShader;
}

void Traversal::resume(bool is_accepted) {
  if (is_accepted) {
    result_ = candidate();
    result_.flags &= ~Hit::kNeedsSoftwareMask;
    if ((result_.flags & Hit::kOfShadowRay) != 0) {
      need_ = Need::Nothing;
      return;
    }
  }
  ++triangle_;
  examine_candidate();
}

}  // namespace warpglass::rt
