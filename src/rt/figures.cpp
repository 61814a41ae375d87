#include "rt/figures.h"

#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "rt/masks/coverage.h"

namespace warpglass::rt {
namespace {

constexpr std::array<Rgba, 5> kHeat = {
    {{0, 0, 0}, {90, 20, 130}, {220, 60, 60}, {255, 180, 30}, {255, 255, 255}}};
/// So that a few pixels do not leave all the others dark.
constexpr double kHottestQuantile = 0.99;

constexpr size_t kMostMaterials = 6;
constexpr uint32_t kFigureSide = 512;
/// Triangles may overlap on a texture without end, so drawing stops after so many pixel tests.
constexpr int64_t kDrawingEffort = int64_t{32} * kFigureSide * kFigureSide;
constexpr float kRepeatsAround = 2;
/// Beyond this, single precision cannot tell one repeat from the next.
constexpr float kFurthestRepeat = 0x1p22F;
constexpr Rgba kPaper{245, 245, 245};
constexpr float kTint = 0.5F;

Rgba colour_of(Opacity state) {
  if (!is_known(state)) return {255, 120, 0};
  return state == Opacity::Opaque ? Rgba{0, 190, 70} : Rgba{70, 140, 255};
}

/// Draws one material's texture, and then its triangles' masks.
class MaskPainter {
 public:
  MaskPainter(const Study& study, uint32_t material)
      : scene_(study.scene), masks_(study.masks), material_(scene_.materials[material]) {
    for (const Geometry& geometry : scene_.geometries) {
      if (geometry.material != material) continue;
      for (uint32_t i = 0; i < geometry.triangle_count; ++i)
        triangles_.push_back(geometry.first_triangle + i);
    }
    const Box window = choose_window();
    const Picture& texture = scene_.textures[material_.texture];
    const Vec3 span = window.upper - window.lower;
    const Vec2 texels{span.x * texture.width, span.y * texture.height};
    const Vec2 size = texels * (kFigureSide / std::max(texels.x, texels.y));
    picture_ = Picture(std::max(std::lround(size.x), 1L), std::max(std::lround(size.y), 1L));
    corner_ = {window.lower.x, window.lower.y};
    pixel_ = {span.x / picture_.width, span.y / picture_.height};
  }

  Picture paint() {
    paint_texture();
    is_tinted_.resize(picture_.pixels.size());
    std::set<std::array<float, 6>> drawn;
    for (const uint32_t triangle : triangles_) {
      if (effort_ > kDrawingEffort) break;
      const auto [a, b, c] = uvs_of(triangle);
      if (drawn.insert({a.x, a.y, b.x, b.y, c.x, c.y}).second)
        tint(triangle, in_pixels(a), in_pixels(b), in_pixels(c));
    }
    return picture_;
  }

 private:
  std::array<Vec2, 3> uvs_of(uint32_t triangle) const {
    const auto [a, b, c] = scene_.triangles[triangle];
    return {scene_.vertices[a].uv, scene_.vertices[b].uv, scene_.vertices[c].uv};
  }

  /// The repeat of the texture that the first triangle lies on, and the nearest that others reach.
  Box choose_window() const {
    const auto [a, b, c] = triangles_.empty() ? std::array<Vec2, 3>{} : uvs_of(triangles_.front());
    const Vec2 centre = (a + b + c) * (1.0F / 3);
    const auto repeat_at = [](float place) {
      return std::clamp(std::floor(place), -kFurthestRepeat, kFurthestRepeat);
    };
    const Vec3 home{repeat_at(centre.x), repeat_at(centre.y)};
    const auto nearby = [](float place, float start) {
      return std::clamp(place, start - kRepeatsAround, start + 1 + kRepeatsAround);
    };
    Box window{home, home + Vec3{1, 1}};
    for (const uint32_t triangle : triangles_) {
      for (const Vec2 uv : uvs_of(triangle))
        window.include(Vec3{nearby(uv.x, home.x), nearby(uv.y, home.y)});
    }
    return window;
  }

  Vec2 in_pixels(Vec2 uv) const {
    return {(uv.x - corner_.x) / pixel_.x, (uv.y - corner_.y) / pixel_.y};
  }

  void paint_texture() {
    const Picture& texture = scene_.textures[material_.texture];
    const auto texel_at = [](double coordinate, uint32_t size, Wrap wrap) {
      return wrap_texel(std::floor(coordinate * size), size, wrap);
    };
    for (uint32_t y = 0; y < picture_.height; ++y) {
      const auto row =
          texel_at(corner_.y + (y + 0.5) * pixel_.y, texture.height, material_.wrap[1]);
      for (uint32_t x = 0; x < picture_.width; ++x) {
        Rgba texel = texture.at(
            texel_at(corner_.x + (x + 0.5) * pixel_.x, texture.width, material_.wrap[0]), row);
        const float alpha = std::exchange(texel.alpha, UINT8_MAX) / float{UINT8_MAX};
        // Darkened, so that a white texture shows on the paper too.
        picture_.at(x, y) = mix(kPaper, mix(texel, {0, 0, 0}, 0.3F), alpha);
      }
    }
  }

  void tint(uint32_t triangle, Vec2 a, Vec2 b, Vec2 c) {
    const auto area = [](Vec2 one, Vec2 other) { return one.x * other.y - one.y * other.x; };
    const auto range = [](std::pair<float, float> ends, uint32_t size) {
      return std::pair<uint32_t, uint32_t>(std::clamp<float>(ends.first, 0, size),
                                           std::clamp<float>(ends.second + 1, 0, size));
    };
    const float whole = area(b - a, c - a);
    if (whole == 0) return;
    const auto [left, right] = range(std::minmax({a.x, b.x, c.x}), picture_.width);
    const auto [top, bottom] = range(std::minmax({a.y, b.y, c.y}), picture_.height);
    for (uint32_t y = top; y < bottom; ++y) {
      for (uint32_t x = left; x < right; ++x, ++effort_) {
        const Vec2 point = Vec2{x + 0.5F, y + 0.5F} - a;
        const float u = area(point, c - a) / whole;
        const float v = area(b - a, point) / whole;
        auto is_tinted = is_tinted_[size_t{y} * picture_.width + x];
        if (is_tinted || !(u >= 0 && v >= 0 && u + v <= 1)) continue;
        is_tinted = true;
        Rgba& pixel = picture_.at(x, y);
        pixel = mix(pixel, colour_of(masks_.state_of(triangle, u, v)), kTint);
      }
    }
  }

  const Scene& scene_;
  const Masks& masks_;
  const Material& material_;
  std::vector<uint32_t> triangles_;
  Vec2 corner_;  ///< The texture coordinates of the picture's top left.
  Vec2 pixel_;   ///< A pixel's size in those.
  Picture picture_;
  std::vector<bool> is_tinted_;
  int64_t effort_ = 0;
};

}  // namespace

uint32_t hottest_of(const Study& study) {
  std::vector<uint32_t> busy = study.renderings.front().launches_by_pixel;
  std::erase(busy, 0);
  if (busy.empty()) return 1;
  const auto place = busy.begin() + static_cast<size_t>(kHottestQuantile * busy.size());
  std::ranges::nth_element(busy, place);
  return *place;
}

Picture heat_map(const Rendering& rendering, uint32_t hottest) {
  Picture picture(rendering.picture.width, rendering.picture.height);
  std::ranges::transform(rendering.launches_by_pixel, picture.pixels.begin(), [&](uint32_t count) {
    const float place = std::min(static_cast<float>(count) / hottest, 1.0F) * (kHeat.size() - 1);
    const size_t below = std::min(static_cast<size_t>(place), kHeat.size() - 2);
    return mix(kHeat[below], kHeat[below + 1], place - below);
  });
  return picture;
}

std::vector<MaskFigure> mask_figures(const Study& study) {
  const Scene& scene = study.scene;
  std::vector<uint64_t> launches(scene.materials.size());
  for (size_t i = 0; i < scene.geometries.size(); ++i)
    launches[scene.geometries[i].material] += study.renderings.front().tally.geometries[i].launches;
  std::vector<uint32_t> materials(scene.materials.size());
  std::iota(materials.begin(), materials.end(), 0);
  std::erase_if(materials,
                [&](uint32_t i) { return scene.materials[i].mode == AlphaMode::Opaque; });
  std::ranges::stable_sort(materials, std::greater(), [&](uint32_t i) { return launches[i]; });
  materials.resize(std::min(materials.size(), kMostMaterials));

  std::vector<MaskFigure> figures;
  figures.reserve(materials.size());
  for (const uint32_t material : materials)
    figures.push_back({scene.materials[material].name, MaskPainter(study, material).paint()});
  return figures;
}

Picture side_by_side(std::span<const Picture> pictures) {
  constexpr uint32_t kGap = 8;
  uint32_t width = 0;
  uint32_t height = 1;
  for (const Picture& picture : pictures) {
    width += picture.width + (width == 0 ? 0 : kGap);
    height = std::max(height, picture.height);
  }
  Picture sheet(std::max(width, 1U), height);
  uint32_t left = 0;
  for (const Picture& picture : pictures) {
    for (uint32_t y = 0; y < picture.height; ++y)
      std::copy_n(&picture.at(0, y), picture.width, &sheet.at(left, y));
    left += picture.width + kGap;
  }
  return sheet;
}

}  // namespace warpglass::rt
