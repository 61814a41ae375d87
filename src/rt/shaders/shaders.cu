// The shaders. The thread dispatcher fills each wave with threads of one of them.

#include "rt/bvh/records.h"
#include "rt/masks/pieces.h"
#include "rt/shaders/interface.h"

namespace warpglass::rt {
namespace {

constexpr float kGamma = 2.2F;
constexpr float kAmbient = 0.3F;
constexpr float kSunStrength = 0.9F;
/// The share of sunlight that shows on the far side of a leaf.
constexpr float kTranslucency = 0.5F;

/// Absorbance is -log2 of transmittance. As an integer it sums exactly, in any order.
constexpr float kAbsorbanceUnit = 1 << 16;
constexpr uint32_t kBlackAbsorbance = 12 << 16;

/// A view through BLEND surfaces stops when so little shows, or after so many.
constexpr float kFaintest = 1.0F / 512;
constexpr uint32_t kMostLayers = 64;

__device__ Vec3 towards_sun() { return {-0.48F, 0.8F, 0.36F}; }
__device__ Vec3 sky_colour() { return {0.62F, 0.75F, 0.92F}; }
__device__ Vec3 ground_colour() { return {0.62F, 0.58F, 0.48F}; }

/// Scales first, so that the square of a very long or very short vector still fits.
__device__ Vec3 unit(Vec3 vector) {
  vector = vector * __fdividef(1, fmaxf(largest_magnitude(vector), 1e-37F));
  return vector * rsqrtf(fmaxf(dot(vector, vector), 1e-37F));
}

__device__ Vec3 power(Vec3 base, float exponent) {
  return {__powf(base.x, exponent), __powf(base.y, exponent), __powf(base.z, exponent)};
}

__device__ Vec3 unpack(uint32_t colour) {
  const auto channel = [&](unsigned i) { return static_cast<float>(colour >> 8 * i & 0xff); };
  return Vec3{channel(0), channel(1), channel(2)} * (1.0F / 255);
}

__device__ uint32_t pack(Vec3 colour) {
  const auto channel = [&](unsigned i) {
    return __float2uint_rn(__saturatef(colour[i]) * 255) << 8 * i;
  };
  return channel(0) | channel(1) | channel(2) | 0xff000000;
}

/// The point of a triangle that a ray has hit.
class Point {
 public:
  __device__ Point(const Frame& frame, const Surface& surface, const Hit& hit)
      : surface_(surface), u_(hit.u), v_(hit.v) {
    const Triangle triangle = frame.triangles[surface.first_triangle + hit.primitive];
    a_ = frame.vertices[triangle[0]];
    b_ = frame.vertices[triangle[1]];
    c_ = frame.vertices[triangle[2]];
    const Vec2 uv = interpolate(a_.uv, b_.uv, c_.uv, u_, v_);
    texel_ = tex2D<float4>(surface.texture, uv.x, uv.y);
  }

  /// The baker repeats this arithmetic.
  __device__ float alpha() const {
    return texel_.w * surface_.alpha *
           __saturatef(interpolate(a_.alpha, b_.alpha, c_.alpha, u_, v_));
  }

  __device__ Vec3 colour() const {
    return power({texel_.x, texel_.y, texel_.z}, kGamma) * surface_.colour *
           interpolate(unpack(a_.colour), unpack(b_.colour), unpack(c_.colour), u_, v_);
  }

  __device__ Vec3 normal(const Matrix& to_object) const {
    const Vec3 own = unit(cross(b_.position - a_.position, c_.position - a_.position));
    const auto& [x, y, z] = to_object.columns;
    return unit({dot(x, own), dot(y, own), dot(z, own)});
  }

 private:
  const Surface& surface_;
  float u_;
  float v_;
  Vertex a_;
  Vertex b_;
  Vertex c_;
  float4 texel_;
};

/// One lane of a wave, which works on one pixel.
class Thread {
 public:
  __device__ Thread(const Frame& frame, Payload payload)
      : frame_(frame),
        payload_(payload),
        stack_(frame.stacks[blockIdx.x % frame.cores * frame.stacks_per_core + payload.stack]) {}

  __device__ Ending run() {
    const Shader shader = payload_.shader;
    if (shader == Shader::AnyHit) return any_hit();
    if (shader == Shader::Generate) return {generate()};
    if (shader == Shader::ClosestHit) return {closest_hit()};
    return {shader == Shader::Miss ? miss() : light()};
  }

 private:
  __device__ Reply generate() {
    stack_.colour = {};
    stack_.weight = 1;
    stack_.layers = 0;
    return look_beyond(0);
  }

  __device__ Ending any_hit() {
    const Hit hit = stack_.hit;
    const Surface surface = frame_.surfaces[hit.geometry];
    if ((frame_.always_reads_masks | (hit.flags & Hit::kNeedsSoftwareMask)) != 0) {
      const MaskPlace place = frame_.mask_places[surface.first_triangle + hit.primitive];
      const Opacity state =
          state_at(frame_.mask_data + place.offset, piece_at(hit.u, hit.v, place.level));
      if (is_known(state)) return {verdict(state == Opacity::Opaque)};
    }
    const float alpha = Point(frame_, surface, hit).alpha();
    if (surface.mode == AlphaMode::Mask) return {verdict(alpha >= surface.cutoff), 1};
    if ((hit.flags & Hit::kOfShadowRay) == 0 || alpha >= 1 || alpha <= 0)
      return {verdict(alpha > 0), 1};
    stack_.absorbance += __float2uint_rn(-__log2f(1 - alpha) * kAbsorbanceUnit);
    return {verdict(stack_.absorbance >= kBlackAbsorbance), 1};
  }

  __device__ Reply closest_hit() {
    const Hit hit = stack_.hit;
    const Ray ray = stack_.ray;
    const Surface surface = frame_.surfaces[hit.geometry];
    const Point point(frame_, surface, hit);
    const bool shows_through = surface.mode == AlphaMode::Blend && ++stack_.layers < kMostLayers;
    const float share = stack_.weight * (shows_through ? point.alpha() : 1);
    const Vec3 colour = point.colour() * share;
    stack_.colour = stack_.colour + colour * kAmbient;
    stack_.weight -= share;
    stack_.depth = hit.distance;

    Vec3 normal = point.normal(reinterpret_cast<const InstanceLeaf*>(hit.instance)->to_object);
    if (dot(normal, towards_sun()) < 0) normal = normal * -1;
    const bool is_backlit = dot(normal, ray.direction) > 0;
    if (is_backlit && surface.mode == AlphaMode::Opaque) return go_on();
    const float strength = dot(normal, towards_sun()) * (is_backlit ? kTranslucency : 1);
    const Vec3 position = ray.origin + ray.direction * hit.distance;
    return look_for_sun(position + normal * frame_.clearance, colour * strength);
  }

  __device__ Reply miss() {
    const Ray ray = stack_.ray;
    const Ground& ground = frame_.ground;
    const float distance = __fdividef(ground.centre.y - ray.origin.y, ray.direction.y);
    const Vec3 position = ray.origin + ray.direction * distance;
    const Vec3 outward = (position - ground.centre) * __fdividef(1, ground.radius);
    const float share = distance > 0 ? __saturatef(2 - 2 * dot(outward, outward)) : 0;
    const Vec3 colour = ground_colour() * (share * stack_.weight);
    stack_.colour =
        stack_.colour + colour * kAmbient + sky_colour() * ((1 - share) * stack_.weight);
    stack_.weight = 0;
    return share > 0 ? look_for_sun(position, colour * towards_sun().y) : go_on();
  }

  __device__ Reply light() {
    if ((stack_.hit.flags & Hit::kFound) == 0) {
      const float transmittance = exp2f(-static_cast<float>(stack_.absorbance) / kAbsorbanceUnit);
      stack_.colour = stack_.colour + stack_.sunlight * transmittance;
    }
    return go_on();
  }

  __device__ static Reply verdict(bool is_solid) {
    return is_solid ? Reply::AcceptHit : Reply::IgnoreHit;
  }

  __device__ Reply look_beyond(float depth) {
    const Camera& camera = frame_.camera;
    const Vec3 direction = camera.top_left + camera.right * payload_.x + camera.down * payload_.y;
    stack_.ray = {camera.eye, depth, direction};
    return Reply::Trace;
  }

  __device__ Reply look_for_sun(Vec3 origin, Vec3 colour) {
    stack_.sunlight = colour * kSunStrength;
    stack_.absorbance = 0;
    stack_.ray = {origin, 0, towards_sun()};
    return Reply::TraceShadow;
  }

  __device__ Reply go_on() {
    if (stack_.weight > kFaintest) return look_beyond(stack_.depth + frame_.clearance);
    frame_.pixels[payload_.y * frame_.width + payload_.x] = pack(power(stack_.colour, 1 / kGamma));
    return Reply::PixelDone;
  }

  const Frame& frame_;
  Payload payload_;
  RayStack& stack_;
};

}  // namespace

extern "C" __global__ void shade(const Frame frame) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const Payload payload = frame.payloads[thread];
  if (payload.shader != Shader::None) frame.endings[thread] = Thread(frame, payload).run();
}

}  // namespace warpglass::rt
