#include "rt/scene/accessor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace warpglass::rt {
namespace {

/// What every element is, in an accessor that has no buffer view.
constexpr std::array<uint8_t, 16> kZeros{};

template <class Number>
Number load(const uint8_t* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

template <class Integer>
float load_integer(const uint8_t* bytes, bool is_normalised) {
  const float value = load<Integer>(bytes);
  const float full = std::numeric_limits<Integer>::max();
  return is_normalised ? std::max(value / full, -1.0F) : value;
}

float load_component(const uint8_t* bytes, int type, bool is_normalised) {
  switch (type) {
    case TINYGLTF_COMPONENT_TYPE_BYTE: return load_integer<int8_t>(bytes, is_normalised);
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_BYTE: return load_integer<uint8_t>(bytes, is_normalised);
    case TINYGLTF_COMPONENT_TYPE_SHORT: return load_integer<int16_t>(bytes, is_normalised);
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_SHORT:
      return load_integer<uint16_t>(bytes, is_normalised);
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_INT: return load_integer<uint32_t>(bytes, is_normalised);
    default: return load<float>(bytes);
  }
}

bool is_index_type(int type) {
  return type == TINYGLTF_COMPONENT_TYPE_UNSIGNED_BYTE ||
         type == TINYGLTF_COMPONENT_TYPE_UNSIGNED_SHORT ||
         type == TINYGLTF_COMPONENT_TYPE_UNSIGNED_INT;
}

size_t bytes_of_type(int type) {
  const int bytes = tinygltf::GetComponentSizeInBytes(type);
  if (bytes < 1 || bytes > 4 || type == TINYGLTF_COMPONENT_TYPE_INT)
    fail("glTF has no component type {}", type);
  return bytes;
}

uint32_t load_index(const uint8_t* bytes, size_t size) {
  return size == 1 ? *bytes : size == 2 ? load<uint16_t>(bytes) : load<uint32_t>(bytes);
}

/// The first of `count` elements, if all lie inside the view.
const uint8_t* locate(std::span<const uint8_t> view, size_t offset, size_t count, size_t stride,
                      size_t element_bytes) {
  if (count == 0) return kZeros.data();
  const bool holds_first = offset <= view.size() && element_bytes <= view.size() - offset;
  if (!holds_first || count - 1 > (view.size() - offset - element_bytes) / stride)
    fail("its {} elements run past the end of their {}-byte buffer view", count, view.size());
  return view.data() + offset;
}

}  // namespace

Accessor::Accessor(const tinygltf::Model& model, int index, unsigned least_components)
    : index_(index), first_(kZeros.data()) {
  const tinygltf::Accessor& accessor = entry_of(model.accessors, index, "accessor");
  within(fmt::format("accessor {}", index), [&] {
    size_ = accessor.count;
    components_ = tinygltf::GetNumComponentsInType(accessor.type);
    type_ = accessor.componentType;
    component_bytes_ = bytes_of_type(type_);
    is_normalised_ = accessor.normalized;
    if (components_ < least_components || components_ > 4)
      fail("its elements have {} components, where {} are wanted", components_, least_components);
    if (size_ > UINT32_MAX) fail("it claims {} elements", size_);
    if (accessor.bufferView != -1) {
      const std::span<const uint8_t> view = bytes_of_view(model, accessor.bufferView);
      const size_t element_bytes = components_ * component_bytes_;
      const size_t given_stride = model.bufferViews[accessor.bufferView].byteStride;
      stride_ = given_stride != 0 ? given_stride : element_bytes;
      first_ = locate(view, accessor.byteOffset, size_, stride_, element_bytes);
    }
    if (accessor.sparse.isSparse) read_replacements(model, accessor);
  });
}

void Accessor::read_replacements(const tinygltf::Model& model, const tinygltf::Accessor& accessor) {
  const auto& indices = accessor.sparse.indices;
  const auto& values = accessor.sparse.values;
  const int count = accessor.sparse.count;
  const size_t index_bytes = bytes_of_type(indices.componentType);
  const size_t element_bytes = components_ * component_bytes_;
  const uint8_t* list = locate(bytes_of_view(model, indices.bufferView), indices.byteOffset, count,
                               index_bytes, index_bytes);
  replacements_ = locate(bytes_of_view(model, values.bufferView), values.byteOffset, count,
                         element_bytes, element_bytes);
  for (int i = 0; i < count; ++i) {
    const uint32_t element = load_index(list + i * index_bytes, index_bytes);
    if (element >= size_ || (i > 0 && element <= replaced_.back()))
      fail("its sparse index {} is out of range or out of order", element);
    replaced_.push_back(element);
  }
}

bool Accessor::holds_indices() const { return components_ == 1 && is_index_type(type_); }

const uint8_t* Accessor::bytes_of(size_t element) const {
  if (element >= size_) fail("accessor {} has {} elements, and so no {}", index_, size_, element);
  const auto found = std::ranges::lower_bound(replaced_, element);
  if (found == replaced_.end() || *found != element) return first_ + element * stride_;
  return replacements_ + (found - replaced_.begin()) * components_ * component_bytes_;
}

std::array<float, 4> Accessor::at(size_t element) const {
  const uint8_t* bytes = bytes_of(element);
  std::array<float, 4> values{1, 1, 1, 1};
  for (unsigned i = 0; i < components_; ++i) {
    values[i] = load_component(bytes + i * component_bytes_, type_, is_normalised_);
    if (!std::isfinite(values[i])) {
      fail("element {} of accessor {} is {}", element, index_,
           std::isnan(values[i]) ? "NaN" : "infinite");
    }
  }
  return values;
}

uint32_t Accessor::index_at(size_t element) const {
  return load_index(bytes_of(element), component_bytes_);
}

}  // namespace warpglass::rt
