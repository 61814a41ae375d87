#include "rt/bvh/encoder.h"

#include <cmath>
#include <cstring>
#include <functional>

namespace warpglass::rt {
namespace {

/// Keeps a grid's step a normal number.
constexpr int kLeastExponent = -118;
constexpr uint32_t kInstanceBlocks = sizeof(InstanceLeaf) / kBlockBytes;

bool has_stoc3_block(const Encoder& encoder, const Quad& quad) {
  const Scene& scene = encoder.scene;
  return encoder.mode == Mode::Stoc3 && !scene.is_opaque(scene.geometries[quad.geometry]);
}

uint32_t blocks_of(const Encoder& encoder, const Quad& quad) {
  return has_stoc3_block(encoder, quad) ? 2 : 1;
}

class Writer {
 public:
  Writer(const Encoder& encoder, std::byte* records, uint64_t address, uint64_t masks_address)
      : encoder_(encoder),
        scene_(encoder.scene),
        masks_(encoder.masks),
        records_(records),
        address_(address),
        masks_address_(masks_address) {}

  void write() {
    const Bvh& bvh = encoder_.bvh;
    const uint64_t top = free_block_++;
    std::vector<uint64_t> roots;
    for (const Bvh::OfMesh& mesh : bvh.meshes) {
      roots.push_back(free_block_);
      if (mesh.quads.empty()) continue;
      const Items quads{RecordType::Quad,
                        [&](uint32_t item) { return blocks_of(encoder_, mesh.quads[item]); },
                        [&](uint32_t item, uint64_t block) { put_quad(mesh.quads[item], block); }};
      put_node(mesh.tree, 0, free_block_++, quads);
    }
    const Items instances{
        RecordType::Instance, [](uint32_t) { return kInstanceBlocks; },
        [&](uint32_t item, uint64_t block) { put_instance(bvh.instances[item], roots, block); }};
    put_node(bvh.top, 0, top, instances);
  }

 private:
  /// The leaves of one hierarchy.
  struct Items {
    RecordType type;
    std::function<uint32_t(uint32_t item)> blocks_of;
    std::function<void(uint32_t item, uint64_t block)> put;
  };

  template <class Record>
  void put(const Record& record, uint64_t block) {
    std::memcpy(records_ + block * kBlockBytes, &record, sizeof record);
  }

  void put_node(const Hierarchy& tree, uint32_t index, uint64_t block, const Items& items) {
    const std::span children = tree.nodes[index].children();
    InnerNode node = quantise(tree.nodes[index]);
    const bool has_only_items = std::ranges::all_of(children, &Hierarchy::Child::is_item);
    if (has_only_items) node.child_type = items.type;
    node.first_child = free_block_ - block;
    std::array<uint64_t, kNodeWidth> places{};
    for (size_t i = 0; i < children.size(); ++i) {
      const uint32_t blocks = children[i].is_item ? items.blocks_of(children[i].index) : 1;
      node.children[i].blocks = blocks;
      if (children[i].is_item && !has_only_items)
        node.children[i].type = static_cast<uint8_t>(items.type);
      places[i] = free_block_;
      free_block_ += blocks;
    }
    put(node, block);
    for (size_t i = 0; i < children.size(); ++i) {
      if (children[i].is_item) {
        items.put(children[i].index, places[i]);
      } else {
        put_node(tree, children[i].index, places[i], items);
      }
    }
  }

  void put_instance(const Bvh::Placed& placed, std::span<const uint64_t> roots, uint64_t block) {
    const auto& [mesh, transform] = scene_.instances[placed.instance];
    const uint64_t root = address_ + roots[mesh] * kBlockBytes;
    put(InstanceLeaf{.root = root,
                     .to_object = placed.to_object,
                     .origin_in_world = transform.offset,
                     .structure = root,
                     .user_id = placed.instance,
                     .index = placed.instance,
                     .to_world = transform.linear,
                     .origin_in_object = placed.to_object * transform.offset * -1},
        block);
  }

  void put_quad(const Quad& quad, uint64_t block) {
    const Geometry& geometry = scene_.geometries[quad.geometry];
    QuadLeaf leaf{.shader = quad.geometry,
                  .geometry = quad.geometry,
                  .is_opaque = scene_.is_opaque(geometry),
                  .primitive = quad.first - geometry.first_triangle,
                  .primitive_delta = quad.delta,
                  .second_corners = quad.second_corners};
    std::ranges::copy(scene_.positions_of(quad.first), leaf.vertices.begin());
    leaf.vertices[3] = leaf.vertices[2];
    const std::array second = scene_.positions_of(quad.first + quad.delta);
    for (unsigned corner = 0; corner < second.size(); ++corner) {
      if ((quad.second_corners >> 2 * corner & 3) == 3) leaf.vertices[3] = second[corner];
    }
    if (!leaf.is_opaque && culls_in_hardware(encoder_.mode)) add_stoc1_bits(quad, leaf);
    if (has_stoc3_block(encoder_, quad)) {
      leaf.subtype = QuadLeaf::kStoc3Subtype;
      put(stoc3_block_of(quad, leaf.triangle_count()), block + 1);
    }
    put(leaf, block);
  }

  void add_stoc1_bits(const Quad& quad, QuadLeaf& leaf) const {
    if (encoder_.emulated[quad.geometry]) leaf.emulated = (1U << leaf.triangle_count()) - 1;
    const CoarseMask first = masks_.coarse(quad.first, QuadLeaf::kLevel);
    leaf.first_opaque = first.opaque;
    leaf.first_transparent = first.transparent;
    if (quad.delta == 0) return;
    const CoarseMask second = masks_.coarse(quad.first + quad.delta, QuadLeaf::kLevel);
    leaf.second_opaque = second.opaque;
    leaf.second_transparent = second.transparent;
  }

  Stoc3Block stoc3_block_of(const Quad& quad, unsigned triangles) const {
    Stoc3Block block;
    for (unsigned i = 0; i < triangles; ++i) {
      const uint32_t triangle = quad.first + i * quad.delta;
      const CoarseMask coarse = masks_.coarse(triangle, Stoc3Block::kLevel);
      block.pieces[i] = {coarse.opaque, coarse.transparent};
      block.full[i].is_emulated = encoder_.emulated[quad.geometry];
      const int32_t index = masks_.indices[triangle];
      if (index < 0 || masks_.micromaps[index].level <= Stoc3Block::kLevel) continue;
      block.full[i].address = masks_address_ + masks_.micromaps[index].offset;
      block.full[i].level = masks_.micromaps[index].level;
    }
    return block;
  }

  const Encoder& encoder_;
  const Scene& scene_;
  const Masks& masks_;
  std::byte* records_;
  uint64_t address_;
  uint64_t masks_address_;
  uint64_t free_block_ = 0;
};

}  // namespace

InnerNode quantise(const Hierarchy::Node& node) {
  const Box bounds = node.bounds();
  InnerNode result;
  for (unsigned axis = 0; axis < 3; ++axis) {
    result.origin[axis] = bounds.lower[axis];
    int8_t& exponent = result.exponents[axis];
    exponent = std::max(std::ilogb(bounds.upper[axis] - bounds.lower[axis]), kLeastExponent);
    while (result.position_of(axis, UINT8_MAX) < bounds.upper[axis]) ++exponent;

    const auto plane_below = [&](float position) {
      const float steps =
          std::ldexp(position - bounds.lower[axis], InnerNode::kGridBits - exponent);
      auto plane = static_cast<uint8_t>(std::min<float>(steps, UINT8_MAX));
      while (result.position_of(axis, plane) > position) --plane;
      return plane;
    };
    for (uint32_t i = 0; i < node.count; ++i) {
      const Box& box = node.slots[i].box;
      uint8_t upper = plane_below(box.upper[axis]);
      while (result.position_of(axis, upper) < box.upper[axis]) ++upper;
      result.planes[axis].lower[i] = std::min(plane_below(box.lower[axis]), upper);
      result.planes[axis].upper[i] = upper;
    }
  }
  return result;
}

Bytes Encoder::size_of(const Bvh::OfMesh& mesh) const {
  uint64_t blocks = mesh.tree.nodes.size();
  for (const Quad& quad : mesh.quads) blocks += blocks_of(*this, quad);
  return Bytes(blocks * kBlockBytes);
}

Bytes Encoder::size() const {
  Bytes total((bvh.top.nodes.size() + bvh.instances.size() * kInstanceBlocks) * kBlockBytes);
  for (const Bvh::OfMesh& mesh : bvh.meshes) total += size_of(mesh);
  return total;
}

void Encoder::write(std::byte* records, uint64_t address, uint64_t masks_address) const {
  Writer(*this, records, address, masks_address).write();
}

}  // namespace warpglass::rt
