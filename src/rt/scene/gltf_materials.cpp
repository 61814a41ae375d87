#include "rt/scene/gltf_materials.h"

#include <cmath>

#include "support/text.h"

namespace warpglass::rt {
namespace {

using tinygltf::Value;

/// The library's own lookup asserts that it is given an object.
const Value& member(const Value& object, const char* key) {
  static const Value kAbsent;
  return object.Has(key) ? object.Get(key) : kAbsent;
}

double number_or(const Value& value, double otherwise) {
  return value.IsNumber() ? value.GetNumberAsDouble() : otherwise;
}

int index_or(const Value& value, int otherwise) {
  return value.IsInt() ? value.GetNumberAsInt() : otherwise;
}

float element_or(const Value& array, size_t index, double otherwise) {
  return static_cast<float>(index < array.ArrayLen() ? number_or(array.Get(index), otherwise)
                                                     : otherwise);
}

AlphaMode mode_named(const std::string& name) {
  const std::string word = to_lower(trim(name));
  if (word == "opaque") return AlphaMode::Opaque;
  if (word == "mask") return AlphaMode::Mask;
  if (word == "blend") return AlphaMode::Blend;
  fail("its alphaMode \"{}\" is none of OPAQUE, MASK and BLEND", name);
}

Wrap wrap_numbered(int code) {
  if (code == TINYGLTF_TEXTURE_WRAP_REPEAT) return Wrap::Repeat;
  if (code == TINYGLTF_TEXTURE_WRAP_CLAMP_TO_EDGE) return Wrap::Clamp;
  if (code == TINYGLTF_TEXTURE_WRAP_MIRRORED_REPEAT) return Wrap::Mirror;
  fail("its sampler has the unknown wrap mode {}", code);
}

TextureMapping mapping_of(int set, const Value& extensions) {
  const Value& transform = member(extensions, "KHR_texture_transform");
  const Value& scale = member(transform, "scale");
  const Value& offset = member(transform, "offset");
  const auto angle = static_cast<float>(number_or(member(transform, "rotation"), 0));
  return {index_or(member(transform, "texCoord"), set),
          {Vec2{std::cos(angle), -std::sin(angle)} * element_or(scale, 0, 1),
           Vec2{std::sin(angle), std::cos(angle)} * element_or(scale, 1, 1)},
          {element_or(offset, 0, 0), element_or(offset, 1, 0)}};
}

}  // namespace

const MaterialReader::Entry& MaterialReader::read(int index) {
  const auto [found, is_new] = materials_.try_emplace(index);
  Entry& entry = found->second;
  if (!is_new) return entry;
  Material material;
  if (index != -1) {
    const tinygltf::Material& source = entry_of(model_.materials, index, "material");
    material = within(title_of("material", index, source.name),
                      [&] { return convert(source, entry.mapping); });
  }
  if (material.name.empty()) material.name = fmt::format("material {}", index);
  entry.material = scene_.materials.size();
  scene_.materials.push_back(material);
  return entry;
}

Material MaterialReader::convert(const tinygltf::Material& source, TextureMapping& mapping) {
  std::vector<double> factor = source.pbrMetallicRoughness.baseColorFactor;
  factor.resize(4, 1);
  const tinygltf::TextureInfo& base = source.pbrMetallicRoughness.baseColorTexture;
  int texture = base.index;
  mapping = mapping_of(base.texCoord, Value(base.extensions));

  // Older files keep their colour and alpha in this extension instead.
  const auto glossy = source.extensions.find("KHR_materials_pbrSpecularGlossiness");
  if (glossy != source.extensions.end()) {
    for (size_t i = 0; i < factor.size(); ++i)
      factor[i] = element_or(member(glossy->second, "diffuseFactor"), i, 1);
    const Value& diffuse = member(glossy->second, "diffuseTexture");
    texture = index_or(member(diffuse, "index"), -1);
    mapping = mapping_of(index_or(member(diffuse, "texCoord"), 0), member(diffuse, "extensions"));
  }

  const auto channel = [&](size_t i) { return static_cast<float>(std::clamp(factor[i], 0., 1.)); };
  Material material{.name = source.name,
                    .mode = mode_named(source.alphaMode),
                    .cutoff = static_cast<float>(source.alphaCutoff),
                    .colour = {channel(0), channel(1), channel(2)},
                    .alpha = channel(3)};
  if (texture == -1) {
    mapping = {};
  } else {
    read_texture(texture, material);
  }
  return material;
}

void MaterialReader::read_texture(int index, Material& material) {
  const tinygltf::Texture& texture = entry_of(model_.textures, index, "texture");
  if (texture.source == -1) fail("texture {} has no PNG or JPEG image", index);
  material.texture = read_image(texture.source);
  if (texture.sampler == -1) return;
  const tinygltf::Sampler& sampler = entry_of(model_.samplers, texture.sampler, "sampler");
  material.wrap = {wrap_numbered(sampler.wrapS), wrap_numbered(sampler.wrapT)};
  material.is_bilinear = sampler.magFilter != TINYGLTF_TEXTURE_FILTER_NEAREST;
}

uint32_t MaterialReader::read_image(int index) {
  if (images_.contains(index)) return images_[index];
  const tinygltf::Image& image = entry_of(model_.images, index, "image");
  if (image.bufferView == -1 && image.image.empty())
    fail("its texture {} is missing or empty; put that file beside the scene", image.uri);
  Picture texture =
      within(title_of("image", index, image.uri.empty() ? image.name : image.uri), [&] {
        return decode_picture(image.bufferView == -1 ? std::span(image.image)
                                                     : bytes_of_view(model_, image.bufferView));
      });
  decoded_ += Bytes(texture.pixels.size() * sizeof(Rgba));
  if (decoded_ > kLargestScene)
    fail("the textures are larger than the limit of {}", format_bytes(kLargestScene));
  scene_.textures.push_back(std::move(texture));
  return images_[index] = scene_.textures.size() - 1;
}

}  // namespace warpglass::rt
