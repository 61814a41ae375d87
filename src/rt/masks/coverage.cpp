#include "rt/masks/coverage.h"

#include <cmath>
#include <limits>

namespace warpglass::rt {
namespace {

// A sum of scores shows at once whether all its texels are clear, or all solid.
constexpr uint32_t kClear = 0;
constexpr uint32_t kTranslucent = 1;
constexpr uint32_t kSolid = 2;

/// A sampler places its taps to 1/256 of a texel.
constexpr double kSamplerSlack = 1.0 / 128;
/// Bounds the error of a shader's interpolation in single precision, relative to its inputs.
constexpr double kInterpolationSlack = 0x1p-20;
/// A piece that is mixed, and taller than this many textures, is not worth going through.
constexpr int64_t kMostRepeats = 4;
/// Following the blend gains a texel at each edge, which matters only to pieces of about this size.
constexpr int64_t kMostBlendedTexels = 24;
/// Bounds what a sampler's rounding of its four weights does to an alpha between 0 and 1.
constexpr double kBlendSlack = 1.0 / 64;

/// Follows the any-hit shader's arithmetic exactly.
uint32_t score_of(const Material& material, uint8_t texel) {
  const float alpha = static_cast<float>(texel) / UINT8_MAX * material.alpha;
  if (material.mode == AlphaMode::Mask) return alpha >= material.cutoff ? kSolid : kClear;
  return alpha >= 1 ? kSolid : alpha > 0 ? kTranslucent : kClear;
}

int64_t floor_of(double value) {
  const auto whole = static_cast<int64_t>(value);
  return value < static_cast<double>(whole) ? whole - 1 : whole;
}

int64_t phase_of(int64_t index, int64_t period) {
  const int64_t remainder = index % period;
  return remainder < 0 ? remainder + period : remainder;
}

/// The least and the most x of the part of a triangle between two heights.
std::pair<double, double> width_between(const TexelTriangle& triangle, double top, double bottom) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  const auto include = [&](double x) {
    least = std::min(least, x);
    most = std::max(most, x);
  };
  for (size_t corner = 0; corner < triangle.size(); ++corner) {
    const TexelPoint from = triangle[corner];
    const TexelPoint to = triangle[(corner + 1) % triangle.size()];
    if (from.y >= top && from.y <= bottom) include(from.x);
    for (const double y : {top, bottom}) {
      if ((from.y < y) != (to.y < y))
        include(from.x + (to.x - from.x) * (y - from.y) / (to.y - from.y));
    }
  }
  // Rounding can leave the last row just beyond a corner.
  if (least > most) std::ranges::for_each(triangle, include, &TexelPoint::x);
  return {least, most};
}

}  // namespace

int64_t wrap_texel(int64_t index, int64_t size, Wrap wrap) {
  if (index >= 0 && index < size) return index;
  if (wrap == Wrap::Clamp) return std::clamp<int64_t>(index, 0, size - 1);
  if (wrap == Wrap::Repeat) return phase_of(index, size);
  const int64_t phase = phase_of(index, 2 * size);
  return phase < size ? phase : 2 * size - 1 - phase;
}

Coverage::Coverage(const Material& material, const Picture& texture)
    : material_(material),
      texture_(texture),
      size_{texture.width, texture.height},
      filter_radius_(material.is_bilinear ? 0.5 : 0),
      sums_((size_[0] + 1) * (size_[1] + 1)) {
  for (size_t texel = 0; texel < scores_.size(); ++texel)
    scores_[texel] = score_of(material, texel);
  const size_t pitch = size_[0] + 1;
  for (uint32_t y = 0; y < texture.height; ++y) {
    uint32_t row = 0;
    for (uint32_t x = 0; x < texture.width; ++x) {
      row += scores_[texture.at(x, y).alpha];
      sums_[(y + 1) * pitch + x + 1] = sums_[y * pitch + x + 1] + row;
    }
  }
}

TexelPoint Coverage::reach_for(float largest_uv) const {
  const auto along = [&](int64_t size) {
    return filter_radius_ + kSamplerSlack + kInterpolationSlack * (1 + largest_uv) * size;
  };
  return {along(size_[0]), along(size_[1])};
}

TexelPoint Coverage::in_texels(Vec2 uv) const {
  return {double{uv.x} * size_[0], double{uv.y} * size_[1]};
}

Coverage::Range Coverage::touched(double least, double most, double reach) {
  return {floor_of(least - reach), floor_of(most + reach)};
}

Coverage::Range Coverage::touched(const TexelTriangle& triangle, double TexelPoint::* axis,
                                  TexelPoint reach) {
  const auto [least, most] = std::minmax({triangle[0].*axis, triangle[1].*axis, triangle[2].*axis});
  return touched(least, most, reach.*axis);
}

Opacity Coverage::of_bounds(const TexelTriangle& triangle, TexelPoint reach) const {
  return of_texels(touched(triangle, &TexelPoint::x, reach),
                   touched(triangle, &TexelPoint::y, reach));
}

Opacity Coverage::of_triangle(const TexelTriangle& triangle, TexelPoint reach) const {
  const Range rows = touched(triangle, &TexelPoint::y, reach);
  const Opacity bounds = of_bounds(triangle, reach);
  if (is_known(bounds) || rows.last - rows.first > kMostRepeats * size_[1]) return bounds;
  const Range columns = touched(triangle, &TexelPoint::x, reach);
  const bool is_small =
      std::max(rows.last - rows.first, columns.last - columns.first) < kMostBlendedTexels;
  if (is_small && material_.is_bilinear && material_.mode == AlphaMode::Mask) {
    if (const Opacity blended = of_blends(triangle, reach); is_known(blended)) return blended;
  }
  if (corners_disagree(triangle)) return bounds;
  const Opacity exact = of_rows(triangle, reach, rows);
  return is_known(exact) ? exact : bounds;
}

/// A quick proof that a piece is mixed, which spares most such pieces the search through their
/// rows.
bool Coverage::corners_disagree(const TexelTriangle& triangle) const {
  const auto score_at = [&](TexelPoint point) {
    const int64_t x = wrap_texel(floor_of(point.x), size_[0], material_.wrap[0]);
    const int64_t y = wrap_texel(floor_of(point.y), size_[1], material_.wrap[1]);
    return scores_[texture_.at(x, y).alpha];
  };
  const uint32_t first = score_at(triangle[0]);
  return first == kTranslucent || score_at(triangle[1]) != first || score_at(triangle[2]) != first;
}

/// Between the centres of four texels, a bilinear blend over a rectangle is greatest and least at
/// the corners. So the triangle is covered with such rectangles, and their corners are compared.
Opacity Coverage::of_blends(const TexelTriangle& triangle, TexelPoint reach) const {
  const Opacity state = of_blend(triangle[0]);
  if (!is_known(state) || of_blend(triangle[1]) != state || of_blend(triangle[2]) != state)
    return Opacity::UnknownOpaque;
  const TexelPoint slack{reach.x - filter_radius_, reach.y - filter_radius_};
  const auto next_centre = [](double position) { return floor_of(position + 0.5) + 0.5; };
  const auto [highest, lowest] = std::minmax({triangle[0].y, triangle[1].y, triangle[2].y});
  // NOLINTNEXTLINE(bugprone-float-loop-counter): texel centres are exact.
  for (double top = highest - slack.y; top < lowest + slack.y; top = next_centre(top)) {
    const double bottom = std::min(next_centre(top), lowest + slack.y);
    const auto [least, most] = width_between(triangle, top - slack.y, bottom + slack.y);
    for (double x = least - slack.x;; x = std::min(next_centre(x), most + slack.x)) {
      if (of_blend({x, top}) != state || of_blend({x, bottom}) != state)
        return Opacity::UnknownOpaque;
      if (x >= most + slack.x) break;
    }
  }
  return state;
}

Opacity Coverage::of_blend(TexelPoint point) const {
  const int64_t left = floor_of(point.x - 0.5);
  const int64_t top = floor_of(point.y - 0.5);
  const std::array columns = {wrap_texel(left, size_[0], material_.wrap[0]),
                              wrap_texel(left + 1, size_[0], material_.wrap[0])};
  const auto along = [&](int64_t row) {
    const int64_t y = wrap_texel(row, size_[1], material_.wrap[1]);
    const double first = texture_.at(columns[0], y).alpha;
    return first + (texture_.at(columns[1], y).alpha - first) * (point.x - 0.5 - left);
  };
  const double upper = along(top);
  const double alpha = (upper + (along(top + 1) - upper) * (point.y - 0.5 - top)) / UINT8_MAX;
  if ((alpha - kBlendSlack) * material_.alpha >= material_.cutoff) return Opacity::Opaque;
  return (alpha + kBlendSlack) * material_.alpha < material_.cutoff ? Opacity::Transparent
                                                                    : Opacity::UnknownOpaque;
}

/// Halves the rows until each part's box is known, or one row alone is not.
Opacity Coverage::of_rows(const TexelTriangle& triangle, TexelPoint reach, Range rows) const {
  const auto [least, most] = width_between(triangle, rows.first - reach.y, rows.last + 1 + reach.y);
  const Opacity whole = of_texels(touched(least, most, reach.x), rows);
  if (is_known(whole) || rows.first == rows.last) return whole;
  const int64_t middle = rows.first + (rows.last - rows.first) / 2;
  const Opacity upper = of_rows(triangle, reach, {rows.first, middle});
  const bool agree = is_known(upper) && of_rows(triangle, reach, {middle + 1, rows.last}) == upper;
  return agree ? upper : whole;
}

/// The texels that a range wraps onto. The second part is often empty.
std::array<Coverage::Range, 2> Coverage::fold(Range range, unsigned axis) const {
  const int64_t size = size_[axis];
  if (range.first >= 0 && range.last < size) return {range};
  const Wrap wrap = material_.wrap[axis];
  const int64_t first = wrap_texel(range.first, size, wrap);
  const int64_t last = wrap_texel(range.last, size, wrap);
  if (wrap == Wrap::Clamp) return {{{first, last}}};
  const int64_t edges_crossed = (phase_of(range.first, size) + range.last - range.first) / size;
  if (edges_crossed == 0) return {{{std::min(first, last), std::max(first, last)}}};
  if (edges_crossed > 1) return {{{0, size - 1}}};
  if (wrap == Wrap::Repeat) return {{{first, size - 1}, {0, last}}};
  const bool turns_at_far_edge = phase_of(range.first, 2 * size) < size;
  return {turns_at_far_edge ? Range{std::min(first, last), size - 1}
                            : Range{0, std::max(first, last)}};
}

Opacity Coverage::of_texels(Range columns, Range rows) const {
  const size_t pitch = size_[0] + 1;
  const std::array<Range, 2> column_parts = fold(columns, 0);
  int64_t score = 0;
  int64_t texels = 0;
  for (const Range down : fold(rows, 1)) {
    if (down.last < down.first) break;
    const uint32_t* above = &sums_[down.first * pitch];
    const uint32_t* below = &sums_[(down.last + 1) * pitch];
    for (const auto [left, right] : column_parts) {
      if (right < left) break;
      score += below[right + 1] - below[left] - above[right + 1] + above[left];
      texels += (right + 1 - left) * (down.last + 1 - down.first);
    }
  }
  if (score == kClear) return Opacity::Transparent;
  if (score == kSolid * texels) return Opacity::Opaque;
  return 2 * score >= kSolid * texels ? Opacity::UnknownOpaque : Opacity::UnknownTransparent;
}

}  // namespace warpglass::rt
