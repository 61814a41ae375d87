#pragma once

#include <span>
#include <string>

#include "gpu/occupancy.h"
#include "records/json/tree.h"
#include "records/run.h"

namespace warpglass::report {

/// A GPU's name, size and peaks.
records::Device summarise(const gpu::Description& gpu);

Json gpus_document(std::span<const gpu::Description> gpus, bool with_figures);
std::string gpus_csv(const Json& document);
std::string gpu_list_text(std::span<const gpu::Description> gpus);

/// Topology, peaks, and every figure with its source.
std::string gpu_text(const gpu::Description& gpu);

Json occupancy_document(const gpu::Description& gpu, const gpu::BlockNeeds& block);
std::string occupancy_text(const gpu::Description& gpu, const gpu::BlockNeeds& block);

/// The parts of a GPU and their sizes, from which a page draws its block diagram.
Json structure_of(const gpu::Description& gpu);

}  // namespace warpglass::report
