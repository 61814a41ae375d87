#pragma once

#include <memory>
#include <variant>

#include "records/documents.h"
#include "records/json/tree.h"

namespace warpglass::records {

/// What some command's --json wrote. A document that has no record stays a tree.
using Saved = std::variant<Profile, Check, Comparison, std::shared_ptr<const Json>>;

/// Reads one, even if an editor has since changed its line endings or the case and spacing of its
/// keys. Its launches are never all held as JSON. Fails with the cause if it is not one.
Saved read_saved(const std::string& path);

}  // namespace warpglass::records
