#pragma once

#include <optional>
#include <string>

#include "gpu/description.h"
#include "records/json/tree.h"

namespace warpglass::cli {

inline constexpr const char* kAllProbeParts = "rate,latency,caches,bandwidth,clock";

// These run the probe's program. They return nothing if it failed, which it has then said itself.
std::optional<Json> probe_device(unsigned number, const std::string& parts);
std::optional<Json> probe_description(const gpu::Description& gpu, const std::string& parts,
                                      unsigned threads);

/// The tree, with each question of probe/questions.h replaced by its answer. Fails if it cannot.
Json ask_probe(const gpu::Description& gpu, Json questions);

}  // namespace warpglass::cli
