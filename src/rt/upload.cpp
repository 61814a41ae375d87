#include "rt/upload.h"

#include <cstring>

#include "exec/arithmetic/image.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::rt {
namespace {

using exec::arithmetic::AddressMode;

/// Masks of level 0, for the triangles that have a special index.
constexpr std::array<uint8_t, 4> kWholeStates = {0, 1, 2, 3};

AddressMode address_mode_of(Wrap wrap) {
  if (wrap == Wrap::Repeat) return AddressMode::Wrap;
  return wrap == Wrap::Clamp ? AddressMode::Clamp : AddressMode::Mirror;
}

exec::arithmetic::ImageObject texture_object(const Material& material, const Picture& texture,
                                             const Rgba* texels) {
  exec::arithmetic::ImageObject object;
  object.image.channels = sizeof(Rgba);
  object.image.size = {texture.width, texture.height, 1};
  object.image.levels[0] = {reinterpret_cast<uint64_t>(texels), texture.width * sizeof(Rgba)};
  object.sampler.address_modes = {address_mode_of(material.wrap[0]),
                                  address_mode_of(material.wrap[1])};
  object.sampler.normalized_coordinates = true;
  object.sampler.filters_texels = material.is_bilinear;
  return object;
}

}  // namespace

exec::AllocationRef Uploader::allocate(Bytes size, const std::string& what) {
  exec::AllocationRef allocation =
      memory_.allocate(std::max(size, Bytes(1)), exec::MemoryKind::Device, what);
  if (!allocation) fail("{} has no room for the {} of {}", gpu_.name, format_bytes(size), what);
  return allocation;
}

template <class Element>
const Element* Uploader::copy(const std::vector<Element>& elements, const std::string& what) {
  const exec::AllocationRef allocation = allocate(Bytes(elements.size() * sizeof(Element)), what);
  std::ranges::copy(elements, reinterpret_cast<Element*>(allocation->host));
  return device_pointer<Element>(allocation->address);
}

void Uploader::add_scene(const Scene& scene, Frame& frame) {
  std::vector<const Rgba*> texels;
  texels.reserve(scene.textures.size());
  for (const Picture& texture : scene.textures) texels.push_back(copy(texture.pixels, "a texture"));
  std::vector<exec::arithmetic::ImageObject> objects;
  objects.reserve(scene.materials.size());
  for (const Material& material : scene.materials) {
    objects.push_back(
        texture_object(material, scene.textures[material.texture], texels[material.texture]));
  }
  const exec::arithmetic::ImageObject* handles = copy(objects, "the samplers");
  std::vector<Surface> surfaces;
  surfaces.reserve(scene.geometries.size());
  for (const Geometry& geometry : scene.geometries) {
    const Material& material = scene.material_of(geometry);
    surfaces.push_back({geometry.first_triangle, material.mode, material.cutoff, material.alpha,
                        reinterpret_cast<uint64_t>(handles + geometry.material), material.colour});
  }
  frame.surfaces = copy(surfaces, "the surfaces");
  frame.vertices = copy(scene.vertices, "the vertices");
  frame.triangles = copy(scene.triangles, "the triangles");
}

exec::AllocationRef Uploader::add_structure(const Encoder& content, Frame& frame) {
  const Masks& masks = content.masks;
  const uint64_t masks_offset = content.size().count();
  const uint32_t wholes_offset = masks.data.size();
  exec::AllocationRef structure = allocate(
      Bytes(round_up(masks_offset + wholes_offset + kWholeStates.size(), kBlockBytes)), "the BVH");
  content.write(structure->host, structure->address, structure->address + masks_offset);
  auto* data = reinterpret_cast<uint8_t*>(structure->host + masks_offset);
  std::ranges::copy(kWholeStates, std::ranges::copy(masks.data, data).out);

  std::vector<MaskPlace> places;
  places.reserve(masks.indices.size());
  for (const int32_t index : masks.indices) {
    places.push_back(index < 0
                         ? MaskPlace{wholes_offset + ~index, 0}
                         : MaskPlace{masks.micromaps[index].offset, masks.micromaps[index].level});
  }
  frame.mask_places = copy(places, "the masks' places");
  frame.mask_data = device_pointer<uint8_t>(structure->address + masks_offset);
  frame.always_reads_masks = content.mode == Mode::Software ? 1 : 0;
  return structure;
}

}  // namespace warpglass::rt
