#include "device/session/settings.h"

#include <charconv>

#include "records/encoding.h"

namespace warpglass::device {
namespace {

/// A variable cannot hold a zero byte, so bytes that are not text are spelled as in a URL.
constexpr char kEscape = '%';
constexpr int kHexadecimal = 16;

std::string field_names() {
  std::string names;
  const Settings settings;
  Settings::fields(settings, [&](const char* name, const auto&, records::Presence) {
    names.append(name).append(" ");
  });
  return names;
}

}  // namespace

std::string encode(const Settings& settings) {
  std::string bytes;
  records::encode(settings, bytes);
  std::string text = field_names();
  for (const unsigned char byte : bytes) {
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != kEscape;
    text += is_plain ? std::string(1, byte) : fmt::format("{}{:02x}", kEscape, byte);
  }
  return text;
}

Settings decode(std::string_view text) {
  const std::string names = field_names();
  if (!text.starts_with(names))
    fail("{} was not set by this version of warpglass; unset it", kSettingsVariable);
  text.remove_prefix(names.size());
  std::string bytes;
  while (!text.empty()) {
    uint8_t byte = records::take(text, 1)[0];
    if (byte == kEscape) {
      const std::string_view digits = records::take(text, 2);
      std::from_chars(digits.begin(), digits.end(), byte, kHexadecimal);
    }
    bytes += static_cast<char>(byte);
  }
  Settings settings;
  std::string_view rest = bytes;
  records::decode(settings, rest);
  return settings;
}

gpu::Description as_seen(gpu::Description gpu, const Settings& settings) {
  if (settings.capability == 0) return gpu;
  gpu.limits.compute_major = settings.capability / 10;
  gpu.limits.compute_minor = settings.capability % 10;
  return gpu;
}

}  // namespace warpglass::device
