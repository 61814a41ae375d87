// Making tensor maps.

#include "exec/tensor/tensor_map.h"

#include <cstring>
#include <span>

#include "api/cuda/status.h"
#include "api/entry/binding.h"
#include "api/system.h"

namespace warpglass::api {
namespace {

using exec::TensorMap;
using Element = TensorMap::Element;
using Interleave = TensorMap::Interleave;

constexpr unsigned kFirstWithTensorMaps = 90;
constexpr unsigned kFirstWithPackedElements = 100;
constexpr uint64_t kLongestDimension = 1ULL << 32;
constexpr uint64_t kStrideLimit = 1ULL << 40;
constexpr uint64_t kAddressLimit = 1ULL << 57;
constexpr uint32_t kLongestSide = 256;
constexpr uint32_t kLongestStep = 8;
constexpr uint32_t kMostPixels = 1024;
constexpr uint32_t kPaddedRow = 128;
constexpr unsigned kChunkBits = 128;

bool has_packed_elements() { return the_gpu().compute_capability() >= kFirstWithPackedElements; }

Element element_of(unsigned type) {
  using enum Element;
  constexpr std::array kElements = {
      U8,  U16,  U32,        S32,  U64,         S64,     F16,           F32,
      F64, BF16, F32Flushed, TF32, TF32Flushed, Nibbles, PaddedNibbles, PaddedSixes};
  require(type < CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B ||
          (has_packed_elements() && type < kElements.size()));
  return kElements[type];
}

/// Of its address and its strides.
uint64_t alignment_of(const TensorMap& map) {
  return map.interleave == Interleave::Bytes32 || map.is_padded() ? 32 : 16;
}

void set_address(TensorMap& map, const void* address) {
  map.address = reinterpret_cast<uint64_t>(address);
  require(map.address % alignment_of(map) == 0 && map.address < kAddressLimit);
}

struct Options {
  unsigned interleave;
  unsigned swizzle;
  unsigned promotion;
  unsigned fill;
};

void set_options(TensorMap& map, Options options) {
  const unsigned last_swizzle =
      has_packed_elements() ? CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B : CU_TENSOR_MAP_SWIZZLE_128B;
  require(options.interleave <= CU_TENSOR_MAP_INTERLEAVE_32B && options.swizzle <= last_swizzle &&
          options.promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
          options.fill <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  const unsigned span = std::min<unsigned>(options.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  map.interleave = static_cast<Interleave>(options.interleave);
  map.swizzle = static_cast<TensorMap::Swizzle>(span);
  map.atom = static_cast<TensorMap::Atom>(options.swizzle - span);
  map.l2_promotion_bytes = options.promotion == 0 ? 0 : 32U << options.promotion;
  map.fills_with_nan = options.fill;
  using enum Element;
  require(options.fill == 0 ||
          is_among(map.element, F16, F32, F32Flushed, F64, BF16, TF32, TF32Flushed));
  require(map.interleave == Interleave::None || (map.rank() >= 3 && map.element != PaddedSixes));
  require(!map.is_padded() || span == CU_TENSOR_MAP_SWIZZLE_NONE ||
          span == CU_TENSOR_MAP_SWIZZLE_128B);
}

/// All that the two kinds of map have in common.
TensorMap describe(unsigned type, uint32_t rank, const void* address, const uint64_t* sizes,
                   const uint64_t* strides, const uint32_t* steps, Options options) {
  require(the_gpu().compute_capability() >= kFirstWithTensorMaps, CUDA_ERROR_NOT_SUPPORTED);
  require(rank >= 1 && rank <= TensorMap::kMostDimensions && sizes != nullptr &&
          strides != nullptr && steps != nullptr);
  TensorMap map{.last_dimension = static_cast<uint8_t>(rank - 1), .element = element_of(type)};
  set_options(map, options);
  set_address(map, address);
  for (size_t dimension = 0; dimension < rank; ++dimension) {
    require(sizes[dimension] >= 1 && sizes[dimension] <= kLongestDimension);
    require(steps[dimension] >= 1 && steps[dimension] <= kLongestStep);
    map.last_indices[dimension] = sizes[dimension] - 1;
    map.steps[dimension] = steps[dimension];
    if (dimension == 0) continue;
    const uint64_t stride = map.strides[dimension - 1] = strides[dimension - 1];
    require(stride % alignment_of(map) == 0 && stride < kStrideLimit);
  }
  require(sizes[0] % (map.is_padded() ? kPaddedRow : map.element == Element::Nibbles ? 2 : 1) == 0);
  return map;
}

void check_box(const TensorMap& map, uint64_t elements) {
  const uint32_t bits = map.box[0] * (map.is_padded() ? 8 : map.element_bits());
  require(map.box[0] >= 1 && map.box[0] <= kLongestSide);
  require(!map.is_padded() || map.box[0] == kPaddedRow);
  require(bits % kChunkBits == 0 &&
          elements * map.element_bits() / 8 <= the_gpu().shared.size.count());
  require(map.swizzle == TensorMap::Swizzle::None || map.is_interleaved() ||
          bits <= 8 * map.swizzle_span());
}

void deliver(CUtensorMap* target, const TensorMap& map) {
  require(target != nullptr);
  std::memcpy(static_cast<void*>(target), &map, sizeof map);
}

void encode_tiled(CUtensorMap* target, unsigned type, uint32_t rank, const void* address,
                  const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                  const uint32_t* steps, unsigned interleave, unsigned swizzle, unsigned promotion,
                  unsigned fill) {
  TensorMap map =
      describe(type, rank, address, sizes, strides, steps, {interleave, swizzle, promotion, fill});
  require(box != nullptr);
  uint64_t elements = 1;
  for (size_t dimension = 0; dimension < rank; ++dimension) {
    require(box[dimension] >= 1 && box[dimension] <= kLongestSide);
    map.box[dimension] = box[dimension];
    elements *= box[dimension] / steps[dimension];  // The driver rounds down.
  }
  check_box(map, elements);
  deliver(target, map);
}

void encode_im2col(CUtensorMap* target, unsigned type, uint32_t rank, const void* address,
                   const uint64_t* sizes, const uint64_t* strides, const int* lower,
                   const int* upper, uint32_t channels, uint32_t pixels, const uint32_t* steps,
                   unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill) {
  TensorMap map =
      describe(type, rank, address, sizes, strides, steps, {interleave, swizzle, promotion, fill});
  require(rank >= 3 && lower != nullptr && upper != nullptr && pixels >= 1 &&
          pixels <= kMostPixels);
  // The corners' coordinates share 16 bits.
  const int reach = 1 << (16 / (rank - 2) - 1);
  for (size_t i = 0; i < rank - 2; ++i) {
    require(std::min(lower[i], upper[i]) >= -reach && std::max(lower[i], upper[i]) < reach);
    require(map.size(i + 1) + upper[i] > lower[i]);
    map.lower_corner[i] = static_cast<int16_t>(lower[i]);
    map.upper_corner[i] = static_cast<int16_t>(upper[i]);
  }
  map.is_im2col = 1;
  map.box = {channels, pixels};
  check_box(map, uint64_t{channels} * pixels);
  deliver(target, map);
}

void replace_address(CUtensorMap* target, const void* address) {
  require(target != nullptr && address != nullptr);
  TensorMap map;
  std::memcpy(static_cast<void*>(&map), target, sizeof map);
  set_address(map, address);
  deliver(target, map);
}

const Bindings kBindings{
    bind<encode_tiled>(API(cuTensorMapEncodeTiled)),
    bind<encode_im2col>(API(cuTensorMapEncodeIm2col)),
    bind<replace_address>(API(cuTensorMapReplaceAddress)),
};

}  // namespace
}  // namespace warpglass::api
