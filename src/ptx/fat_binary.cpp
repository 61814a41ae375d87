#include "ptx/fat_binary.h"

#include <lz4.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <algorithm>

#include "ptx/parse.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::ptx {
namespace {

constexpr uint32_t kMagic = 0xba55ed50;
constexpr uint16_t kPtxKind = 1;
constexpr uint16_t kCubinKind = 2;
constexpr uint16_t kConcatenatedKind = 0x100;
constexpr uint64_t kLz4Flag = 0x2000;
constexpr uint64_t kZstdFlag = 0x8000;
constexpr uint64_t kArchitectureFlag = 0x10'0000;
constexpr uint64_t kFamilyFlag = 0x20'0000;

struct ContainerHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t payload_bytes;
};

/// Counted from the start of an image's header.
struct Place {
  uint32_t offset;
  uint32_t bytes;
};

struct ImageHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;  ///< In a concatenation: where the image starts in the payload.
  uint64_t padded_bytes;
  uint32_t compressed_bytes;
  uint32_t options_offset;  ///< Of a Place.
  uint32_t isa_version;
  uint32_t target;
  Place name;
  uint64_t flags;
  uint64_t reserved;
  uint64_t expanded_bytes;
};

Place options_of(ByteSpan header_bytes) {
  const uint32_t offset = read_record<ImageHeader>(header_bytes).options_offset;
  return offset != 0 ? read_record<Place>(header_bytes, offset) : Place{};
}

void read_description(ByteSpan header_bytes, Image& image) {
  const auto header = read_record<ImageHeader>(header_bytes);
  image.target = {header.target};
  if ((header.flags & kFamilyFlag) != 0) image.target.features = Target::Features::Family;
  if ((header.flags & kArchitectureFlag) != 0)
    image.target.features = Target::Features::Architecture;
  if (header.kind == kCubinKind) image.kind = Image::Kind::Cubin;
  if (header.kind != kPtxKind) return;
  image.kind = Image::Kind::Ptx;
  const Place options = options_of(header_bytes);
  image.options =
      read_assembler_options(text_of(slice(header_bytes, options.offset, options.bytes)));
}

Image read_storage(const ImageHeader& header, ByteSpan payload) {
  Image image{.stored = payload, .expanded_bytes = payload.size()};
  if ((header.flags & (kLz4Flag | kZstdFlag)) != 0) {
    image.compression =
        (header.flags & kZstdFlag) != 0 ? Image::Compression::Zstd : Image::Compression::Lz4;
    image.stored = slice(payload, 0, header.compressed_bytes);
    image.expanded_bytes = header.expanded_bytes;
  }
  return image;
}

/// The header of a concatenation ends with a count, a size and the headers of its parts.
void read_parts(ByteSpan header_bytes, const Image& storage, std::vector<Image>& images) {
  constexpr uint64_t kAlignment = 8;
  const auto [count, size] =
      read_record<std::array<uint32_t, 2>>(header_bytes, sizeof(ImageHeader));
  ByteSpan rest = header_bytes.subspan(sizeof(ImageHeader) + sizeof count + sizeof size);
  for (uint32_t i = 0; i < count; ++i) {
    const auto header = read_record<ImageHeader>(rest);
    Image& part = images.emplace_back(storage);
    read_description(rest, part);
    part.part_offset = header.header_bytes;
    part.part_bytes = header.padded_bytes;
    // A part's header ends with its last string.
    uint64_t end = sizeof header;
    for (const Place text : {header.name, options_of(rest)}) {
      if (text.offset != 0)
        end = std::max(end, round_up(uint64_t{text.offset} + text.bytes + 1, kAlignment));
    }
    rest = rest.subspan(std::min<uint64_t>(end, rest.size()));
  }
}

}  // namespace

std::string Image::contents() const {
  if (Bytes(expanded_bytes) > kMaxModuleSize) {
    fail("a module has {} of device code, and the limit is {}; split it into several",
         format_bytes(Bytes(expanded_bytes)), format_bytes(kMaxModuleSize));
  }
  const auto* source = reinterpret_cast<const char*>(stored.data());
  std::string text(expanded_bytes, '\0');
  size_t written = stored.size();
  if (compression == Compression::Zstd) {
    // This may run before a program's `main`, whose heap Zstandard's own `malloc` would dirty.
    std::vector<std::byte> workspace(ZSTD_estimateDCtxSize());
    written = ZSTD_decompressDCtx(ZSTD_initStaticDCtx(workspace.data(), workspace.size()),
                                  text.data(), text.size(), source, stored.size());
  } else if (compression == Compression::Lz4) {
    written = LZ4_decompress_safe(source, text.data(), stored.size(), text.size());
  } else {
    std::copy_n(source, stored.size(), text.begin());
  }
  if (written > text.size()) fail("the program's device code is damaged: it does not decompress");
  text.resize(written);
  text.erase(0, part_offset);
  text.resize(
      std::min({text.size(), part_bytes, kind == Kind::Ptx ? text.find('\0') : text.size()}));
  return text;
}

bool is_fat_binary(const void* start) { return read_header<uint32_t>(start) == kMagic; }

ByteSpan fat_binary_at(const void* start) {
  const auto header = read_header<ContainerHeader>(start);
  return {static_cast<const std::byte*>(start), header.header_bytes + header.payload_bytes};
}

std::vector<Image> read_fat_binary(ByteSpan bytes) {
  const auto container = read_record<ContainerHeader>(bytes);
  if (container.magic != kMagic) fail("the program's device code is not a fat binary");
  std::vector<Image> images;
  for (ByteSpan rest = slice(bytes, container.header_bytes, container.payload_bytes);
       !rest.empty();) {
    const auto header = read_record<ImageHeader>(rest);
    if (header.header_bytes < sizeof header) fail("the program's device code has a damaged header");
    const Image storage =
        read_storage(header, slice(rest, header.header_bytes, header.padded_bytes));
    if (header.kind == kConcatenatedKind) {
      read_parts(rest.first(header.header_bytes), storage, images);
    } else {
      read_description(rest.first(header.header_bytes), images.emplace_back(storage));
    }
    rest = rest.subspan(header.header_bytes + header.padded_bytes);
  }
  return images;
}

}  // namespace warpglass::ptx
