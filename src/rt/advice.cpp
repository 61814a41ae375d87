#include "rt/advice.h"

#include <fmt/core.h>

#include "support/text.h"

namespace warpglass::rt {
namespace {

/// Masks that skip a smaller share of a mesh's alpha tests are hardly worth their memory.
constexpr double kWorthwhile = 0.4;
/// STOC1 costs nothing, so it wins if it does this share of what STOC3 does.
constexpr double kNearlyAsGood = 0.9;
constexpr unsigned kLevelsFiner = 3;

class Adviser {
 public:
  Adviser(const Study& study, size_t mesh) : study_(study), mesh_(mesh) {
    const Scene& scene = study.scene;
    const Mesh& own = scene.meshes[mesh];
    advice_ = {.name = own.name, .work = std::vector<AnyHitWork>(study.renderings.size())};
    for (uint32_t index = own.first_geometry; index < own.first_geometry + own.geometry_count;
         ++index) {
      if (!scene.is_opaque(scene.geometries[index])) add_geometry(index);
    }
  }

  MeshAdvice advise() {
    if (advice_.work.size() > 1 && advice_.triangles != 0) advice_.text = choose();
    return advice_;
  }

 private:
  void add_geometry(uint32_t index) {
    const Geometry& geometry = study_.scene.geometries[index];
    advice_.triangles += geometry.triangle_count;
    for (size_t i = 0; i < advice_.work.size(); ++i)
      advice_.work[i] += study_.renderings[i].tally.geometries[index];
    const auto indices =
        std::span(study_.masks.indices).subspan(geometry.first_triangle, geometry.triangle_count);
    solid_triangles_ += std::ranges::count(indices, special_index(Opacity::Opaque));
    clear_triangles_ += std::ranges::count(indices, special_index(Opacity::Transparent));
    for (const int32_t micromap : indices) {
      if (micromap >= 0)
        level_ = std::max<unsigned>(level_, study_.masks.micromaps[micromap].level);
    }
    blends_ |= study_.scene.material_of(geometry).mode == AlphaMode::Blend;
  }

  /// A comparison has the first few modes, in order.
  double skipped_by(Mode mode) const {
    const auto tests_in = [&](Mode one) {
      return static_cast<double>(advice_.work[static_cast<size_t>(one)].alpha_tests);
    };
    return 1 - tests_in(mode) / tests_in(Mode::None);
  }

  std::string choose() {
    if (solid_triangles_ == advice_.triangles)
      return "Its alpha never cuts anything out. Make its material OPAQUE, and it needs no test.";
    if (clear_triangles_ == advice_.triangles) return "It is wholly transparent. Remove it.";
    if (advice_.work.front().alpha_tests == 0) return "No ray of this picture meets it.";
    if (skipped_by(study_.renderings.back().mode) < kWorthwhile) return against_masks();
    return study_.in(Mode::Stoc3) != nullptr ? for_hardware() : for_software();
  }

  std::string against_masks() const {
    std::string text = fmt::format(
        "Masks gain little: they skip {:.0f}% of its alpha tests, as its alpha {}changes within "
        "most of their pieces.",
        100 * skipped_by(study_.renderings.back().mode), blends_ ? "is translucent or " : "");
    if (level_ == 0) return text + " Try a finer --level, or smaller triangles.";
    if (level_ == kFinestLevel) return text + " Try smaller triangles.";
    return text + fmt::format(" Try --level {}, or smaller triangles.",
                              std::min(level_ + kLevelsFiner, kFinestLevel));
  }

  std::string for_hardware() {
    const auto cycles_in = [&](Mode mode) { return study_.in(mode)->profile.cycles; };
    if (std::min(cycles_in(Mode::Stoc1), cycles_in(Mode::Stoc3)) >= cycles_in(Mode::None)) {
      return fmt::format(
          "stoc3 skips {:.0f}% of its alpha tests, but this frame is no faster for it.",
          100 * skipped_by(Mode::Stoc3));
    }
    const double coarse = skipped_by(Mode::Stoc1);
    const double fine = skipped_by(Mode::Stoc3);
    if (coarse >= kNearlyAsGood * fine) {
      advice_.best = Mode::Stoc1;
      return fmt::format("Use stoc1: it skips {:.0f}% of its alpha tests, and takes no memory.",
                         100 * coarse);
    }
    advice_.best = Mode::Stoc3;
    const auto size_in = [&](Mode mode) {
      return Encoder{study_.scene, study_.bvh, study_.masks, mode}.size_of(
          study_.bvh.meshes[mesh_]);
    };
    return fmt::format(
        "Use stoc3: it skips {:.0f}% of its alpha tests, where stoc1 skips {:.0f}%, for {} more "
        "BVH and its share of {} of masks.",
        100 * fine, 100 * coarse, format_bytes(size_in(Mode::Stoc3) - size_in(Mode::Stoc1)),
        format_bytes(study_.in(Mode::Stoc3)->mask_bytes));
  }

  std::string for_software() {
    const bool pays =
        study_.in(Mode::Software)->profile.cycles < study_.in(Mode::None)->profile.cycles;
    if (pays) advice_.best = Mode::Software;
    return fmt::format("Masks skip {:.0f}% of its alpha tests, {}.",
                       100 * skipped_by(Mode::Software),
                       pays ? "and the frame is faster with them"
                            : "but reading them in the shader costs this frame more than it saves");
  }

  const Study& study_;
  size_t mesh_;
  MeshAdvice advice_;
  uint64_t solid_triangles_ = 0;
  uint64_t clear_triangles_ = 0;
  unsigned level_ = 0;  ///< Its finest; 0 if each of its triangles has one state.
  bool blends_ = false;
};

}  // namespace

std::vector<MeshAdvice> advise(const Study& study) {
  std::vector<MeshAdvice> all;
  for (size_t mesh = 0; mesh < study.scene.meshes.size(); ++mesh) {
    if (MeshAdvice advice = Adviser(study, mesh).advise(); advice.triangles != 0)
      all.push_back(std::move(advice));
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const MeshAdvice& mesh) { return mesh.work.front().launches; });
  return all;
}

}  // namespace warpglass::rt
