#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace warpglass {

/// For the small documents that have no record, such as a probe's. Keys keep the order they were
/// written in, so documents read well.
using Json = nlohmann::ordered_json;

/// JSON as text, in which bytes that are not UTF-8 become replacement characters.
std::string json_text(const Json& value, int indent = -1);

}  // namespace warpglass
