#include "rt/masks/mask_file.h"

#include <cstring>
#include <map>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::rt {
namespace {

constexpr std::array<char, 8> kMagic = {'W', 'G', 'M', 'A', 'S', 'K', 'S', '\0'};
constexpr uint32_t kVersion = 1;

using Digest = std::array<char, 32>;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t primitives = 0;
  uint32_t indices = 0;
  uint32_t micromaps = 0;
  uint64_t data_bytes = 0;
  Digest scene_digest{};  ///< Zeros in either digest turn its check off, for other bakers.
  Digest body_digest{};
};
static_assert(sizeof(Header) == 96);

struct Primitive {
  uint32_t mesh = 0;
  uint32_t number = 0;
  uint32_t first_index = 0;
  uint32_t triangles = 0;
};

template <class Record>
void append(std::string& file, const Record& record) {
  file.append(reinterpret_cast<const char*>(&record), sizeof record);
}

template <class Record>
void append_all(std::string& file, const std::vector<Record>& records) {
  file.append(reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record));
}

template <class Record>
std::vector<Record> take(std::string_view& rest, uint64_t count) {
  if (count > rest.size() / sizeof(Record)) fail("it is truncated");
  std::vector<Record> records(count);
  rest.copy(reinterpret_cast<char*>(records.data()), count * sizeof(Record));
  rest.remove_prefix(count * sizeof(Record));
  return records;
}

Digest digest_of(std::string_view bytes) {
  Digest result{};
  digest(bytes).copy(result.data(), result.size());
  return result;
}

/// Calls `visit(mesh, geometry)` for those that need masks.
template <class Visit>
void for_each_masked(const Scene& scene, Visit&& visit) {
  for (const Mesh& mesh : scene.meshes) {
    for (const Geometry& geometry : scene.geometries_of(mesh)) {
      if (!scene.is_opaque(geometry)) visit(mesh, geometry);
    }
  }
}

Digest digest_of_alphas(const Picture& texture) {
  std::string alphas;
  append(alphas, texture.width);
  for (const Rgba& texel : texture.pixels) alphas += static_cast<char>(texel.alpha);
  return digest_of(alphas);
}

/// Covers what masks depend on and no more, so moving, copying or recolouring a mesh keeps them.
Digest digest_of(const Scene& scene) {
  std::vector<Digest> textures(scene.textures.size());
  std::map<std::pair<uint32_t, uint32_t>, Digest> primitives;
  for_each_masked(scene, [&](const Mesh& mesh, const Geometry& geometry) {
    const Material& material = scene.material_of(geometry);
    Digest& texture = textures[material.texture];
    if (texture == Digest{}) texture = digest_of_alphas(scene.textures[material.texture]);
    std::string inputs;
    const auto add = [&](const auto&... fields) { (append(inputs, fields), ...); };
    add(texture, material.mode, material.cutoff, material.alpha, material.wrap,
        material.is_bilinear);
    for (uint32_t i = 0; i < geometry.triangle_count; ++i) {
      for (const uint32_t vertex : scene.triangles[geometry.first_triangle + i])
        add(scene.vertices[vertex].uv, scene.vertices[vertex].alpha);
    }
    primitives[{mesh.number, geometry.number}] = digest_of(inputs);
  });
  std::string all;
  for (const auto& [place, primitive] : primitives) append(all, primitive);
  return digest_of(all);
}

Header read_header(std::string_view& rest) {
  if (!rest.starts_with(std::string_view(kMagic.data(), kMagic.size())))
    fail("it is not a file of masks; `warpglass bake` writes those");
  const Header header = take<Header>(rest, 1).front();
  if (header.version != kVersion)
    fail("it has version {}, and this Warpglass reads {}; bake it again", header.version, kVersion);
  return header;
}

/// Checks each micromap, and gives those of two states a copy with four.
void adopt_micromaps(Masks& masks) {
  const size_t given_bytes = masks.data.size();
  for (Micromap& micromap : masks.micromaps) {
    const auto [offset, level, format] = micromap;
    if (level > kFinestLevel || (format != kTwoStates && format != kFourStates))
      fail("it is damaged: a micromap has level {} and format {}", level, format);
    const uint32_t bits_each = format == kTwoStates ? 1 : 2;
    if (offset + divide_rounding_up(pieces_at(level) * bits_each, 8) > given_bytes)
      fail("it is damaged: a micromap runs past the end of the data");
    if (format == kFourStates) continue;
    micromap = {static_cast<uint32_t>(masks.data.size()), level};
    if (Bytes(masks.data.size() + mask_bytes_at(level)) > kLargestMasks)
      fail("its masks are larger than the limit of {}", format_bytes(kLargestMasks));
    for (uint32_t byte = 0; byte < mask_bytes_at(level); ++byte)
      masks.data.push_back(space_out(masks.data[offset + byte / 2] >> 4 * (byte % 2) & 0xf));
  }
}

void adopt_indices(const Scene& scene, const std::vector<Primitive>& primitives,
                   const std::vector<int32_t>& indices, Masks& masks) {
  for (const int32_t index : indices) {
    if (index < special_index(Opacity::UnknownOpaque) || index >= std::ssize(masks.micromaps))
      fail("it is damaged: there is no micromap {}", index);
  }
  std::map<std::pair<uint32_t, uint32_t>, Primitive> by_place;
  for (const Primitive& primitive : primitives)
    by_place[{primitive.mesh, primitive.number}] = primitive;
  masks.indices.assign(scene.triangles.size(), special_index(Opacity::Opaque));
  for_each_masked(scene, [&](const Mesh& mesh, const Geometry& geometry) {
    const Primitive& primitive = by_place[{mesh.number, geometry.number}];
    if (primitive.triangles != geometry.triangle_count) {
      fail("it has {} triangles for mesh {}, primitive {}, and the scene has {}; bake it again",
           primitive.triangles, mesh.number, geometry.number, geometry.triangle_count);
    }
    if (uint64_t{primitive.first_index} + primitive.triangles > indices.size())
      fail("it is damaged: a primitive runs past the end of the indices");
    std::copy_n(indices.begin() + primitive.first_index, primitive.triangles,
                masks.indices.begin() + geometry.first_triangle);
  });
}

}  // namespace

std::string encode_masks(const Scene& scene, const Masks& masks) {
  std::vector<Primitive> primitives;
  std::vector<int32_t> indices;
  for_each_masked(scene, [&](const Mesh& mesh, const Geometry& geometry) {
    primitives.push_back({mesh.number, geometry.number, static_cast<uint32_t>(indices.size()),
                          geometry.triangle_count});
    const auto first = masks.indices.begin() + geometry.first_triangle;
    indices.insert(indices.end(), first, first + geometry.triangle_count);
  });
  std::string file(sizeof(Header), '\0');
  append_all(file, primitives);
  append_all(file, indices);
  append_all(file, masks.micromaps);
  append_all(file, masks.data);
  const Header header{.primitives = static_cast<uint32_t>(primitives.size()),
                      .indices = static_cast<uint32_t>(indices.size()),
                      .micromaps = static_cast<uint32_t>(masks.micromaps.size()),
                      .data_bytes = masks.data.size(),
                      .scene_digest = digest_of(scene),
                      .body_digest = digest_of(std::string_view(file).substr(sizeof(Header)))};
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

Masks decode_masks(const Scene& scene, std::string_view file) {
  std::string_view rest = file;
  const Header header = read_header(rest);
  const auto primitives = take<Primitive>(rest, header.primitives);
  const auto indices = take<int32_t>(rest, header.indices);
  Masks masks;
  masks.micromaps = take<Micromap>(rest, header.micromaps);
  masks.data = take<uint8_t>(rest, header.data_bytes);
  if (header.body_digest != Digest{} && header.body_digest != digest_of(file.substr(sizeof header)))
    fail("it is damaged: its contents do not match their digest");
  if (header.scene_digest != Digest{} && header.scene_digest != digest_of(scene))
    fail("it was baked from another scene, or the scene's alpha has changed; bake it again");
  adopt_micromaps(masks);
  adopt_indices(scene, primitives, indices, masks);
  return masks;
}

Masks load_masks(const Scene& scene, const std::string& path) {
  const std::string file = read_file(path, kLargestMasks * 2);
  try {
    return decode_masks(scene, file);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace warpglass::rt
