// Why opacity masks help a tree and not a fence.

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "gpu/load.h"
#include "report/tracing.h"
#include "rt/scene/builtin.h"
#include "rt/study.h"
#include "support/error.h"
#include "support/workers.h"

namespace warpglass::cli {
namespace {

constexpr uint32_t kSide = 160;
constexpr uint32_t kTrianglesOfSprig = 8;
constexpr uint64_t kMasksAddress = 1 << 28;

/// A mask over its triangle: each piece's corners on the texture, and what the unit makes of it.
void add_pieces(const std::array<rt::Vec2, 3>& corners, unsigned levels_left, rt::CoarseMask mask,
                uint32_t number, Json& pieces) {
  if (levels_left == 0) {
    const bool is_opaque = (mask.opaque >> number & 1) != 0;
    const bool is_clear = (mask.transparent >> number & 1) != 0;
    Json& piece = pieces.emplace_back();
    piece["state"] = is_opaque ? "opaque" : is_clear ? "transparent" : "mixed";
    for (const rt::Vec2 corner : corners) piece["corners"].push_back({corner.x, corner.y});
    return;
  }
  const auto parts = rt::split(corners, [](rt::Vec2 a, rt::Vec2 b) { return (a + b) * 0.5F; });
  for (uint32_t part = 0; part < parts.size(); ++part)
    add_pieces(parts[part], levels_left - 1, mask, 4 * number + part, pieces);
}

/// The leaf of the BVH that holds this quad, as the unit reads it in one mode.
std::vector<uint8_t> leaf_bytes(const rt::Study& study, const rt::Quad& quad, rt::Mode mode) {
  const rt::Encoder encoder{study.scene, study.bvh, study.masks, mode,
                            std::vector<bool>(study.scene.geometries.size())};
  std::vector<uint8_t> records(encoder.size().count());
  encoder.write(reinterpret_cast<std::byte*>(records.data()), 0, kMasksAddress);
  const std::array corners = study.scene.positions_of(quad.first);
  for (size_t start = 0; start < records.size(); start += rt::kBlockBytes) {
    rt::QuadLeaf leaf;
    std::memcpy(&leaf, &records[start], sizeof leaf);
    const auto bytes = std::as_bytes(std::span(corners));
    if (!std::ranges::equal(bytes, std::as_bytes(std::span(leaf.vertices)).first(bytes.size())))
      continue;
    const size_t blocks = leaf.subtype == rt::QuadLeaf::kStoc3Subtype ? 2 : 1;
    return {&records[start], &records[start] + blocks * rt::kBlockBytes};
  }
  fail("the BVH lacks one of its leaves");
}

/// Of the first mesh with alpha: its texture, and the masks of each quad that lies differently on
/// it.
Json pictures_of(const rt::Study& study, Json trace) {
  const rt::Scene& scene = study.scene;
  report::add_trace_pictures(study, trace);
  const auto geometry = std::ranges::find_if(
      scene.geometries, [&](const rt::Geometry& each) { return !scene.is_opaque(each); });
  Json pictures = {
      {"trace", trace},
      {"texture", report::data_address(scene.textures[scene.material_of(*geometry).texture])}};
  const uint32_t triangles = std::min(geometry->triangle_count, kTrianglesOfSprig);
  for (const unsigned level : {0, 1, 2, 3}) {
    Json& pieces = pictures["levels"].emplace_back(Json::array());
    for (uint32_t offset = 0; offset < triangles; ++offset) {
      const uint32_t triangle = geometry->first_triangle + offset;
      const auto [a, b, c] = scene.triangles[triangle];
      add_pieces({scene.vertices[a].uv, scene.vertices[b].uv, scene.vertices[c].uv}, level,
                 study.masks.coarse(triangle, level), 0, pieces);
    }
  }
  for (const rt::Bvh::OfMesh& mesh : study.bvh.meshes) {
    const auto quad = std::ranges::find(mesh.quads, geometry->first_triangle, &rt::Quad::first);
    if (quad == mesh.quads.end()) continue;
    for (const rt::Mode mode : {rt::Mode::None, rt::Mode::Stoc1, rt::Mode::Stoc3})
      pictures["leaves"][rt::name_of(mode)] = leaf_bytes(study, *quad, mode);
  }
  return pictures;
}

std::string teach(Json& document) {
  const gpu::Description gpu = gpu::load(rt::kDefaultGpu);
  const auto compare = [&](rt::Builtin scene, const char* key) {
    const rt::StudySettings settings{.render = {kSide, kSide, available_cores()}};
    const rt::Study study = rt::study(rt::builtin_scene(scene), gpu, settings);
    document[key] = report::trace_document(study, gpu);
    if (document.contains("pictures"))
      document["pictures"][key] = pictures_of(study, document[key]);
    return report::modes_table(document[key]) + "\n";
  };
  const std::string tree = compare(rt::Builtin::Tree, "tree");
  const std::string fence = compare(rt::Builtin::Fence, "fence");
  return paragraph(
             "Leaves are drawn as large triangles, mostly cut away by a texture's alpha. Whenever "
             "a ray meets one, the ray tracing unit must stop and launch an any-hit shader to read "
             "that alpha. Sub-triangle opacity culling (STOC) marks each piece of a triangle as "
             "transparent, opaque or mixed beforehand, so only the mixed ones need the test.") +
         paragraph(fmt::format(
             "In `software` the shader is still launched, and reads the marks. The unit reads them "
             "itself in `stoc1`, for 4 pieces a triangle, and in `stoc3`, whose larger leaves lead "
             "to thousands. Here is a tree on Intel's Xe3, at {0} x {0} pixels:",
             kSide)) +
         tree +
         paragraph(
             "And here is a chain-link fence. Its wires are so close that one runs through nearly "
             "every piece, which leaves almost nothing to skip:") +
         fence +
         paragraph(
             "`warpglass trace --html trace.html` shows both, with their masks and where the work "
             "goes. Give it a glTF file to ask the same of your own scene.");
}

const LessonRegistration kRegistration({"stoc", 55,
                                        "Ray tracing: opacity masks help a tree, not a fence",
                                        teach});

}  // namespace
}  // namespace warpglass::cli
