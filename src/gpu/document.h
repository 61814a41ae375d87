#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warpglass::gpu {

/// One `key = value  # source` of a description.
struct Setting {
  std::string key;
  std::string value;
  std::string source;
  std::string place;  ///< "my.toml:12", for messages.
};

/// The settings of a TOML document in file order, with dotted keys.
std::vector<Setting> parse_document(std::string_view text, const std::string& origin);

struct BuiltinDocument {
  std::string_view name;
  std::string_view text;
};

/// The files of gpus/, embedded by the build.
std::span<const BuiltinDocument> builtin_documents();
std::span<const BuiltinDocument> builtin_recipes();
/// The figures that every description starts from.
BuiltinDocument common_document();

}  // namespace warpglass::gpu
