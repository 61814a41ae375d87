#include "records/json/tree.h"

#include <nlohmann/json.hpp>

namespace warpglass {

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace warpglass
