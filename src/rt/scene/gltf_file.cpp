#include "rt/scene/gltf_file.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "rt/scene/gltf_json.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::rt {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestComplaint = 200;

struct BinaryHeader {
  std::array<char, 4> magic;
  uint32_t version;
  uint32_t length;
  uint32_t json_length;
  uint32_t json_tag;
};

/// The other material extensions change how a surface reflects, not where it is or its alpha.
bool is_understood(const std::string& extension) {
  return extension == "KHR_texture_transform" || extension == "KHR_mesh_quantization" ||
         extension == "EXT_mesh_gpu_instancing" || extension == "KHR_lights_punctual" ||
         extension.starts_with("KHR_materials_");
}

std::span<char> json_of_binary(std::span<char> file) {
  BinaryHeader header{};
  if (file.size() < sizeof header) fail("it is truncated: it ends inside its header");
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version != 2) fail("it is glTF {}; export it as glTF 2.0", header.version);
  if (header.length > file.size())
    fail("it is truncated: it has {} of its {} bytes", file.size(), header.length);
  return file.subspan(sizeof header,
                      std::min<size_t>(header.json_length, file.size() - sizeof header));
}

/// From version 2.8 on the parser has this callback too, and ignores a set that lacks it.
template <class Callbacks>
void add_file_size(Callbacks& callbacks) {
  if constexpr (requires { callbacks.GetFileSizeInBytes; }) {
    callbacks.GetFileSizeInBytes = [](size_t* bytes, std::string*, const std::string& path, void*) {
      *bytes = fs::file_size(path);
      return true;
    };
  }
}

/// Left alone, the parser would also take a missing file from the working folder.
tinygltf::FsCallbacks files_beside_scene(std::vector<std::string>& files) {
  const auto exists = [](const std::string& path, void*) {
    std::error_code ignored;
    return path.starts_with('/') && fs::is_regular_file(path, ignored);
  };
  const auto as_it_is = [](const std::string& path, void*) { return path; };
  const auto read = [](std::vector<uint8_t>* bytes, std::string*, const std::string& path,
                       void* list) {
    static_cast<std::vector<std::string>*>(list)->push_back(path);
    const std::string contents = read_file(path, kLargestScene);
    bytes->assign(contents.begin(), contents.end());
    return true;
  };
  tinygltf::FsCallbacks callbacks{.FileExists = exists,
                                  .ExpandFilePath = as_it_is,
                                  .ReadWholeFile = read,
                                  .WriteWholeFile = tinygltf::WriteWholeFile,
                                  .user_data = &files};
  add_file_size(callbacks);
  return callbacks;
}

/// The range of an image in a buffer has not been checked yet, so that is read later.
bool keep_undecoded(tinygltf::Image* image, int, std::string*, std::string*, int, int,
                    const uint8_t* bytes, int size, void*) {
  if (image->bufferView == -1) image->image.assign(bytes, bytes + size);
  return true;
}

/// The parser drops what it complains of and may carry on, which is harmless only for parts that
/// are not drawn.
void raise_complaints(const std::string& complaints, bool has_failed) {
  constexpr std::string_view kMissing = "File not found : ";
  constexpr std::string_view kWrongSize = "File size mismatch : ";
  std::istringstream lines(complaints);
  for (std::string line; std::getline(lines, line);) {
    const auto mentions = [&](const char* word) { return line.find(word) != std::string::npos; };
    if (line.starts_with(kMissing))
      fail("its buffer {} is missing; put that file beside it", line.substr(kMissing.size()));
    if (line.starts_with(kWrongSize))
      fail("a buffer is truncated, or is another scene's: {}", line.substr(kWrongSize.size()));
    if (!has_failed && (mentions("Skin") || mentions("Animation") || mentions("4-byte"))) continue;
    fail("it is not valid glTF: {}", trim(line).substr(0, kLongestComplaint));
  }
  if (has_failed) fail("it is not valid glTF");
}

}  // namespace

tinygltf::Model parse_gltf(const std::string& path, std::vector<std::string>& files) {
  files.push_back(path);
  std::string file = read_file(path, kLargestScene - Bytes(1));
  return within(path, [&] {
    const bool is_binary = file.starts_with("glTF");
    prepare_json(is_binary ? json_of_binary(file) : std::span(file));

    tinygltf::TinyGLTF parser;
    parser.SetFsCallbacks(files_beside_scene(files));
    parser.SetImageLoader(keep_undecoded, nullptr);
    const std::string folder = fs::absolute(path).parent_path();
    const auto* bytes = reinterpret_cast<const uint8_t*>(file.data());
    tinygltf::Model model;
    std::string complaints;
    std::string warnings;
    bool is_parsed = false;
    try {
      is_parsed = is_binary ? parser.LoadBinaryFromMemory(&model, &complaints, &warnings, bytes,
                                                          file.size(), folder)
                            : parser.LoadASCIIFromString(&model, &complaints, &warnings,
                                                         file.data(), file.size(), folder);
    } catch (const std::out_of_range&) {
      complaints = "a buffer or an image is empty";
    }
    // These come first, since they are the cause of whatever else went wrong.
    for (const std::string& extension : model.extensionsRequired) {
      if (!is_understood(extension))
        fail("it needs the extension {}, which is not supported; export it without", extension);
    }
    const std::string_view version = trim(model.asset.version);
    if (!version.empty() && !version.starts_with('2'))
      fail("it is glTF {}; export it as glTF 2.0", version);
    raise_complaints(complaints, !is_parsed);
    return model;
  });
}

std::span<const uint8_t> bytes_of_view(const tinygltf::Model& model, int view) {
  const tinygltf::BufferView& range = entry_of(model.bufferViews, view, "buffer view");
  const std::span<const uint8_t> buffer = entry_of(model.buffers, range.buffer, "buffer").data;
  if (range.byteOffset > buffer.size() || range.byteLength > buffer.size() - range.byteOffset)
    fail("buffer view {} runs past the end of its {}-byte buffer", view, buffer.size());
  return buffer.subspan(range.byteOffset, range.byteLength);
}

std::string title_of(std::string_view kind, int index, const std::string& name) {
  if (name.empty()) return fmt::format("{} {}", kind, index);
  return fmt::format("{} {} \"{}\"", kind, index, name);
}

}  // namespace warpglass::rt
