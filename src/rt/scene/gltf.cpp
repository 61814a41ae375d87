// A glTF file's nodes and meshes.

#include "rt/scene/gltf.h"

#include <cmath>
#include <numeric>
#include <optional>
#include <set>

#include "rt/scene/accessor.h"
#include "rt/scene/gltf_materials.h"
#include "support/text.h"

namespace warpglass::rt {
namespace {

using Numbers = std::array<float, 4>;

constexpr Numbers kNoTranslation = {0, 0, 0};
constexpr Numbers kNoRotation = {0, 0, 0, 1};
constexpr Numbers kNoScale = {1, 1, 1};
/// About what an instance takes in the scene and in its BVH.
constexpr size_t kBytesPerInstance = 400;

Transform compose(Numbers translation, Numbers rotation, Numbers scale) {
  const Vec3 axis{rotation[0], rotation[1], rotation[2]};
  const float real = rotation[3];
  const float norm = dot(axis, axis) + real * real;
  const auto turn = [&](Vec3 vector) {
    return vector + cross(axis, cross(axis, vector) + vector * real) * (norm > 0 ? 2 / norm : 0);
  };
  return {{{turn({scale[0], 0, 0}), turn({0, scale[1], 0}), turn({0, 0, scale[2]})}},
          {translation[0], translation[1], translation[2]}};
}

Transform transform_of(const tinygltf::Node& node) {
  const auto numbers = [](const std::vector<double>& given, const char* name, size_t count) {
    if (given.size() != count) fail("its {} has {} numbers, not {}", name, given.size(), count);
    return std::vector<float>(given.begin(), given.end());
  };
  if (!node.matrix.empty()) {
    const std::vector<float> m = numbers(node.matrix, "matrix", 16);
    const auto column = [&](size_t i) { return Vec3{m[4 * i], m[4 * i + 1], m[4 * i + 2]}; };
    return {{{column(0), column(1), column(2)}}, column(3)};
  }
  const auto part = [&](const std::vector<double>& given, const char* name, size_t count,
                        Numbers result) {
    if (!given.empty()) std::ranges::copy(numbers(given, name, count), result.begin());
    return result;
  };
  return compose(part(node.translation, "translation", 3, kNoTranslation),
                 part(node.rotation, "rotation", 4, kNoRotation),
                 part(node.scale, "scale", 3, kNoScale));
}

/// In the order of glTF's specification, which barycentric coordinates, and so masks, depend on.
void assemble(int mode, const std::vector<uint32_t>& indices, std::vector<Triangle>& triangles) {
  const bool is_list = mode == TINYGLTF_MODE_TRIANGLES;
  if (is_list && indices.size() % 3 != 0)
    fail("it has {} corners, which is no whole number of triangles", indices.size());
  for (size_t i = 0; i + 2 < indices.size(); i += is_list ? 3 : 1) {
    const size_t turn = mode == TINYGLTF_MODE_TRIANGLE_STRIP ? i % 2 : 0;
    triangles.push_back(mode == TINYGLTF_MODE_TRIANGLE_FAN
                            ? Triangle{indices[i + 1], indices[i + 2], indices[0]}
                            : Triangle{indices[i], indices[i + 1 + turn], indices[i + 2 - turn]});
  }
}

void paint(Vertex& vertex, const Numbers& colour) {
  const auto channel = [&](unsigned i) -> uint32_t {
    return std::lround(std::clamp(colour[i], 0.0F, 1.0F) * UINT8_MAX) << 8 * i;
  };
  vertex.colour = channel(0) | channel(1) | channel(2);
  vertex.alpha = std::clamp(colour[3], 0.0F, 1.0F);
}

class SceneReader {
 public:
  explicit SceneReader(const tinygltf::Model& model) : model_(model), materials_(model, scene_) {}

  Scene read() {
    // A stack in place of recursion, since a file may chain any number of nodes.
    std::vector<std::pair<int, Transform>> pending;
    const auto postpone = [&](const std::vector<int>& nodes, const Transform& parent) {
      for (auto node = nodes.rbegin(); node != nodes.rend(); ++node)
        pending.emplace_back(*node, parent);
    };
    postpone(roots(), {});
    std::vector<bool> is_visited(model_.nodes.size());
    while (!pending.empty()) {
      const int index = pending.back().first;
      const Transform parent = pending.back().second;
      pending.pop_back();
      const tinygltf::Node& node = entry_of(model_.nodes, index, "node");
      const std::string title = title_of("node", index, node.name);
      if (is_visited[index]) fail("{} has two parents, or is its own ancestor", title);
      is_visited[index] = true;
      const Transform transform = parent * within(title, [&] { return transform_of(node); });
      postpone(node.children, transform);
      if (node.mesh == -1) continue;
      const uint32_t mesh = read_mesh(node.mesh, node.name);
      within(title, [&] { place(node, mesh, transform); });
    }
    for (const tinygltf::Image& image : model_.images) {
      if (image.bufferView == -1 && image.image.empty())
        notes_.insert(fmt::format(
            "The texture {} is missing, but holds no colour or alpha that is drawn.", image.uri));
    }
    scene_.notes.assign(notes_.begin(), notes_.end());
    return std::move(scene_);
  }

 private:
  /// A file with no scene is drawn whole.
  std::vector<int> roots() const {
    if (!model_.scenes.empty())
      return entry_of(model_.scenes, std::max(model_.defaultScene, 0), "scene").nodes;
    std::set<int> children;
    for (const tinygltf::Node& node : model_.nodes)
      children.insert(node.children.begin(), node.children.end());
    std::vector<int> nodes(model_.nodes.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    std::erase_if(nodes, [&](int node) { return children.contains(node); });
    return nodes;
  }

  void make_room(size_t count, size_t bytes_each) {
    size_ += Bytes(count * bytes_each);
    if (size_ > kLargestScene)
      fail("the scene is larger than the limit of {}", format_bytes(kLargestScene));
  }

  void place(const tinygltf::Node& node, uint32_t mesh, const Transform& transform) {
    if (node.skin != -1) notes_.insert("Skins are not applied.");
    const auto instancing = node.extensions.find("EXT_mesh_gpu_instancing");
    if (instancing == node.extensions.end() || !instancing->second.Has("attributes"))
      return scene_.instances.push_back({mesh, transform});

    const tinygltf::Value& attributes = instancing->second.Get("attributes");
    size_t count = 0;
    const auto attribute = [&](const char* name, unsigned components) -> std::optional<Accessor> {
      if (!attributes.Has(name)) return std::nullopt;
      const tinygltf::Value& index = attributes.Get(name);
      Accessor accessor(model_, index.IsInt() ? index.GetNumberAsInt() : -1, components);
      count = std::max(count, accessor.size());
      return accessor;
    };
    const auto translations = attribute("TRANSLATION", 3);
    const auto rotations = attribute("ROTATION", 4);
    const auto scales = attribute("SCALE", 3);
    make_room(count, kBytesPerInstance);
    for (size_t i = 0; i < count; ++i) {
      const Transform own =
          compose(translations ? translations->at(i) : kNoTranslation,
                  rotations ? rotations->at(i) : kNoRotation, scales ? scales->at(i) : kNoScale);
      scene_.instances.push_back({mesh, transform * own});
    }
  }

  /// A mesh with no name takes that of its first node.
  uint32_t read_mesh(int index, const std::string& node_name) {
    if (meshes_.contains(index)) return meshes_[index];
    const tinygltf::Mesh& source = entry_of(model_.meshes, index, "mesh");
    const std::string& name = source.name.empty() ? node_name : source.name;
    Mesh mesh{name.empty() ? fmt::format("mesh {}", index) : name, static_cast<uint32_t>(index),
              static_cast<uint32_t>(scene_.geometries.size())};
    for (uint32_t number = 0; number < source.primitives.size(); ++number) {
      within(fmt::format("{}, primitive {}", title_of("mesh", index, source.name), number),
             [&] { read_primitive(source.primitives[number], number); });
    }
    mesh.geometry_count = scene_.geometries.size() - mesh.first_geometry;
    scene_.meshes.push_back(mesh);
    return meshes_[index] = scene_.meshes.size() - 1;
  }

  void read_primitive(const tinygltf::Primitive& primitive, uint32_t number) {
    if (primitive.mode < 0 || primitive.mode > TINYGLTF_MODE_TRIANGLE_FAN)
      fail("glTF has no mode {}", primitive.mode);
    if (primitive.mode < TINYGLTF_MODE_TRIANGLES) {
      notes_.insert("Points and lines are not drawn.");
      return;
    }
    if (!primitive.targets.empty()) notes_.insert("Morph targets are not applied.");
    if (!primitive.attributes.contains("POSITION")) {
      notes_.insert("A primitive with no POSITION is not drawn.");
      return;
    }
    const Accessor positions(model_, primitive.attributes.at("POSITION"), 3);
    std::vector<uint32_t> indices = read_indices(primitive.indices, positions.size());
    if (indices.empty()) return;
    const MaterialReader::Entry& material = materials_.read(primitive.material);

    // Many primitives may each use a small part of the same vertices.
    const auto [lowest, highest] = std::ranges::minmax(indices);
    for (uint32_t& index : indices) index += scene_.vertices.size() - lowest;
    read_vertices(primitive, positions, material.mapping, lowest, highest);
    const uint32_t first = scene_.triangles.size();
    assemble(primitive.mode, indices, scene_.triangles);
    const uint32_t count = scene_.triangles.size() - first;
    scene_.geometries.push_back({material.material, first, count, number});
  }

  std::vector<uint32_t> read_indices(int accessor, size_t vertices) {
    std::optional<Accessor> given;
    if (accessor != -1) given.emplace(model_, accessor, 1);
    if (given && !given->holds_indices())
      fail("its indices, accessor {}, are not unsigned integers", accessor);
    const size_t count = given ? given->size() : vertices;
    make_room(count, sizeof(Triangle));
    std::vector<uint32_t> indices(count);
    for (size_t i = 0; i < count; ++i) {
      indices[i] = given ? given->index_at(i) : i;
      if (indices[i] >= vertices)
        fail("index {} names vertex {}, but there are only {} vertices", i, indices[i], vertices);
    }
    return indices;
  }

  void read_vertices(const tinygltf::Primitive& primitive, const Accessor& positions,
                     const TextureMapping& mapping, size_t lowest, size_t highest) {
    make_room(highest - lowest + 1, sizeof(Vertex));
    const size_t first = scene_.vertices.size();
    scene_.vertices.resize(first + highest - lowest + 1);
    const auto fill = [&](const std::string& name, const Accessor& values, auto&& set) {
      within(fmt::format("its vertices' {}", name), [&] {
        for (size_t i = lowest; i <= highest; ++i)
          set(scene_.vertices[first + i - lowest], values.at(i));
      });
    };
    fill("POSITION", positions,
         [](Vertex& vertex, const Numbers& xyz) { vertex.position = {xyz[0], xyz[1], xyz[2]}; });
    const auto& attributes = primitive.attributes;
    if (attributes.contains("COLOR_0"))
      fill("COLOR_0", Accessor(model_, attributes.at("COLOR_0"), 3), paint);
    if (mapping.set == -1) return;
    const std::string name = fmt::format("TEXCOORD_{}", mapping.set);
    if (!attributes.contains(name)) {
      notes_.insert("A textured mesh has no texture coordinates, so it takes those of a corner.");
      return;
    }
    fill(name, Accessor(model_, attributes.at(name), 2), [&](Vertex& vertex, const Numbers& st) {
      vertex.uv = mapping(st[0], st[1]);
      if (!(std::abs(vertex.uv.x) + std::abs(vertex.uv.y) < kFurthestRepeat))
        fail("({}, {}) is too far from the texture", vertex.uv.x, vertex.uv.y);
    });
  }

  static constexpr float kFurthestRepeat = 1e9F;

  const tinygltf::Model& model_;
  Scene scene_;
  MaterialReader materials_;
  std::map<int, uint32_t> meshes_;
  std::set<std::string> notes_;
  Bytes size_;
};

}  // namespace

Scene load_gltf(const std::string& path) {
  std::vector<std::string> files;
  const tinygltf::Model model = parse_gltf(path, files);
  Scene scene = within(path, [&] { return SceneReader(model).read(); });
  scene.name = path;
  scene.files = std::move(files);
  return scene;
}

}  // namespace warpglass::rt
