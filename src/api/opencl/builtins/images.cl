// Images are read through the texture unit, and written with plain stores.

#include "image_descriptor.h"

typedef constant struct ImageHeader* Header;
// The back end cannot cast a global pointer to a constant one, so it must not see that this is one.
#define HEADER(image) ({ ulong address; __asm__("mov.b64 %0, %1;" : "=l"(address) : "l"(__builtin_astype(image, ulong))); (Header)address; })
#define BITS_OF(sampler) __builtin_astype(sampler, ulong)

// clang calls this for a sampler that is a constant in the program.
constant void* __translate_sampler_initializer(int bits) { return __builtin_astype((ulong)bits, constant void*); }

static ulong texture_for(Header header, ulong sampler) {
  const uint index = (sampler & 0xf) + ((sampler & CLK_FILTER_LINEAR) != 0 ? kSamplerModes : 0);
  return (ulong)header + kTextureBytes * (index + 1);
}

// Operands 5, 6 and 7 are the coordinates, and 8 is the layer.
#define TEXTURE(instruction, coordinates, kind, texture, position, layer) ({                  \
  uint r, g, b, a;                                                                            \
  __asm__(instruction " {%0, %1, %2, %3}, [%4, {" coordinates "}];"                           \
          : "=r"(r), "=r"(g), "=r"(b), "=r"(a)                                                \
          : "l"(texture), kind(position.x), kind(position.y), kind(position.z), "r"(layer));  \
  (uint4)(r, g, b, a); })

#define DEFINE_GEOMETRY(geometry, coordinates)                                                               \
  static uint4 sample_##geometry(Header header, ulong sampler, float4 position, int layer) {                 \
    return TEXTURE("tex." #geometry ".v4.u32.f32", coordinates, "f", texture_for(header, sampler), position, layer); \
  }                                                                                                          \
  static uint4 fetch_##geometry(Header header, int4 position, int layer) {                                   \
    return TEXTURE("tex." #geometry ".v4.u32.s32", coordinates, "r", texture_for(header, 0), position, layer); \
  }
DEFINE_GEOMETRY(1d, "%5")
DEFINE_GEOMETRY(2d, "%5, %6")
DEFINE_GEOMETRY(3d, "%5, %6, %7, %7")
DEFINE_GEOMETRY(a1d, "%8, %5")
DEFINE_GEOMETRY(a2d, "%8, %5, %6, %6")

static uint encode(Header header, uint bits) {
  const float real = as_float(bits);
  switch (header->channel_type) {
    case CLK_SNORM_INT8: return convert_int_rte(clamp(isnan(real) ? 0 : real, -1.0f, 1.0f) * CHAR_MAX);
    case CLK_SNORM_INT16: return convert_int_rte(clamp(isnan(real) ? 0 : real, -1.0f, 1.0f) * SHRT_MAX);
    case CLK_UNORM_INT8: return convert_int_rte(clamp(real, 0.0f, 1.0f) * UCHAR_MAX);
    case CLK_UNORM_INT16: return convert_int_rte(clamp(real, 0.0f, 1.0f) * USHRT_MAX);
    case CLK_SIGNED_INT8: return convert_char_sat((int)bits);
    case CLK_SIGNED_INT16: return convert_short_sat((int)bits);
    case CLK_UNSIGNED_INT8: return convert_uchar_sat(bits);
    case CLK_UNSIGNED_INT16: return convert_ushort_sat(bits);
    case CLK_HALF_FLOAT: return as_ushort((half)real);
    default: return bits;
  }
}

static void write_texel(Header header, int4 position, uint4 colour) {
  if ((uint)position.x >= header->size[0] || (uint)position.y >= header->size[1] || (uint)position.z >= header->size[2]) return;
  global uchar* const texel = (global uchar*)(header->address + position.z * header->slice_pitch + position.y * header->row_pitch) +
                              (ulong)position.x * header->channels * header->channel_bytes;
  if (header->swizzle == kIdentitySwizzle && header->channel_bytes == 4) {
    *(global uint4*)texel = colour;
    return;
  }
  // Backwards, so that red has the last word where several components share a channel.
#pragma unroll
  for (int i = 3; i >= 0; --i) {
    const uint channel = header->swizzle >> 4 * i & 0xf;
    if (channel >= kSwizzleZero) continue;
    const uint bits = encode(header, colour[i]);
    if (header->channel_bytes == 1) texel[channel] = bits;
    if (header->channel_bytes == 2) ((global ushort*)texel)[channel] = bits;
    if (header->channel_bytes == 4) ((global uint*)texel)[channel] = bits;
  }
}

// Coordinates of any length as four, and the layer among them.
#define FOUR_(T, c) ((T##4)(c, 0, 0, 0))
#define FOUR_2(T, c) ((T##4)(c, 0, 0))
#define FOUR_4(T, c) ((T##4)(c.xyz, 0))
#define LAYER(header, position, axis) clamp(convert_int_sat_rte(position[axis]), 0, header->size[axis] - 1)

#define TO_float(texel) as_float4(texel)
#define TO_half(texel) convert_half4(TO_float(texel))
#define TO_int(texel) as_int4(texel)
#define TO_uint(texel) texel
#define FROM_float as_uint4(colour)
#define FROM_half as_uint4(convert_float4(colour))
#define FROM_int as_uint4(colour)
#define FROM_uint colour

#define UNSAMPLED(suffix, T, Image, N, geometry, layer_axis)                                    \
  BUILTIN T##4 read_image##suffix(read_only Image image, int##N coordinates) {                  \
    Header header = HEADER(image);                                                              \
    const int4 position = FOUR_##N(int, coordinates);                                           \
    return TO_##T(fetch_##geometry(header, position, position[layer_axis]));                    \
  }                                                                                             \
  BUILTIN void write_image##suffix(write_only Image image, int##N coordinates, T##4 colour) {   \
    write_texel(HEADER(image), FOUR_##N(int, coordinates), FROM_##T);                           \
  }

#define SAMPLED(suffix, T, Image, N, geometry, layer_axis)                                            \
  UNSAMPLED(suffix, T, Image, N, geometry, layer_axis)                                                \
  BUILTIN T##4 read_image##suffix(read_only Image image, sampler_t sampler, float##N coordinates) {   \
    Header header = HEADER(image);                                                                    \
    const float4 position = FOUR_##N(float, coordinates);                                             \
    return TO_##T(sample_##geometry(header, BITS_OF(sampler), position, LAYER(header, position, layer_axis))); \
  }                                                                                                   \
  BUILTIN T##4 read_image##suffix(read_only Image image, sampler_t sampler, int##N coordinates) {     \
    Header header = HEADER(image);                                                                    \
    const int4 position = FOUR_##N(int, coordinates);                                                 \
    const ulong addressing = BITS_OF(sampler) & 0xe;                                                  \
    return TO_##T(sample_##geometry(header, addressing, convert_float4(position), LAYER(header, position, layer_axis))); \
  }

#define EACH_RESULT(DEFINE, ...) DEFINE(f, float, __VA_ARGS__) DEFINE(h, half, __VA_ARGS__) DEFINE(i, int, __VA_ARGS__) DEFINE(ui, uint, __VA_ARGS__)
EACH_RESULT(UNSAMPLED, image1d_buffer_t, , 1d, 0)
EACH_RESULT(SAMPLED, image1d_t, , 1d, 0)
EACH_RESULT(SAMPLED, image1d_array_t, 2, a1d, 1)
EACH_RESULT(SAMPLED, image2d_t, 2, 2d, 0)
EACH_RESULT(SAMPLED, image2d_array_t, 4, a2d, 2)
EACH_RESULT(SAMPLED, image3d_t, 4, 3d, 0)

#define QUERY(Result, name, Image, value)                                                        \
  BUILTIN Result get_image_##name(read_only Image image) { Header header = HEADER(image); return value; } \
  BUILTIN Result get_image_##name(write_only Image image) { Header header = HEADER(image); return value; }
#define QUERIES(Image)                                      \
  QUERY(int, width, Image, header->size[0])                 \
  QUERY(int, channel_order, Image, header->channel_order)   \
  QUERY(int, channel_data_type, Image, header->channel_type)
#define PLANE_QUERIES(Image) \
  QUERIES(Image)             \
  QUERY(int, height, Image, header->size[1])

QUERIES(image1d_t)
QUERIES(image1d_buffer_t)
QUERIES(image1d_array_t)
PLANE_QUERIES(image2d_t)
PLANE_QUERIES(image2d_array_t)
PLANE_QUERIES(image3d_t)
QUERY(int, depth, image3d_t, header->size[2])
QUERY(size_t, array_size, image1d_array_t, header->size[1])
QUERY(size_t, array_size, image2d_array_t, header->size[2])
QUERY(int2, dim, image2d_t, ((int2)(header->size[0], header->size[1])))
QUERY(int2, dim, image2d_array_t, ((int2)(header->size[0], header->size[1])))
QUERY(int4, dim, image3d_t, ((int4)(header->size[0], header->size[1], header->size[2], 0)))
