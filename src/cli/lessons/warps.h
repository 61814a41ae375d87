#pragma once

#include "records/json/tree.h"

// The pictures of the lessons whose text is a profile: one warp of an H100, seen closely.

namespace warpglass::cli {

void illustrate_divergence(Json& pictures);
void illustrate_coalescing(Json& pictures);
void illustrate_banks(Json& pictures);

}  // namespace warpglass::cli
