#include "rt/study.h"

#include <atomic>

#include "rt/masks/bake.h"
#include "rt/masks/mask_file.h"
#include "support/error.h"
#include "support/text.h"
#include "support/workers.h"

namespace warpglass::rt {
namespace {

std::vector<bool> emulated_geometries(const Scene& scene, const std::vector<std::string>& meshes) {
  std::vector<bool> emulated(scene.geometries.size());
  for (const std::string& wanted : meshes) {
    std::vector<std::string> others;
    for (const Mesh& mesh : scene.meshes) {
      if (to_lower(trim(mesh.name)) == to_lower(trim(wanted))) {
        std::fill_n(emulated.begin() + mesh.first_geometry, mesh.geometry_count, true);
      } else {
        others.push_back(mesh.name);
      }
    }
    if (others.size() < scene.meshes.size() || others.empty()) continue;
    fail("{} has no mesh \"{}\"; it has, for one, \"{}\"", scene.name, wanted,
         nearest(wanted, others).value_or(others.back()));
  }
  return emulated;
}

Masks masks_for(const Scene& scene, const StudySettings& settings) {
  if (!settings.masks_file.empty()) return load_masks(scene, settings.masks_file);
  if (settings.mode != Mode::None) return bake(scene, settings.level, settings.render.threads);
  return {std::vector(scene.triangles.size(), special_index(Opacity::UnknownOpaque))};
}

}  // namespace

const Rendering* Study::in(Mode mode) const {
  const auto found = std::ranges::find(renderings, mode, &Rendering::mode);
  return found == renderings.end() ? nullptr : &*found;
}

bool Study::pictures_agree() const {
  return std::ranges::all_of(
      renderings, [&](const Rendering& one) { return one.picture == renderings.front().picture; });
}

Study study(Scene scene, const gpu::Description& gpu, const StudySettings& settings) {
  Study result{std::move(scene)};
  const unsigned threads = settings.render.threads;
  const std::vector<bool> emulated = emulated_geometries(result.scene, settings.emulated);
  result.bvh = build_bvh(result.scene, threads);
  result.masks = masks_for(result.scene, settings);

  require_support(gpu, settings.mode.value_or(Mode::None));
  std::vector<Mode> modes;
  std::ranges::copy_if(kModes, std::back_inserter(modes), [&](Mode mode) {
    return settings.mode ? mode == settings.mode : supports(gpu, mode);
  });
  // Whole frames share out among threads far better than the cores of one frame do.
  const unsigned side_by_side = std::min<size_t>(threads, modes.size());
  RenderSettings each = settings.render;
  each.threads = threads / side_by_side;
  result.renderings.resize(modes.size());
  std::atomic<size_t> taken = 0;
  run_on_workers(side_by_side, [&](unsigned) {
    for (size_t i = 0; (i = taken++) < modes.size();) {
      result.renderings[i] =
          render(gpu, {result.scene, result.bvh, result.masks, modes[i], emulated}, each);
    }
  });
  return result;
}

}  // namespace warpglass::rt
