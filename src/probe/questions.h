#pragma once

#include <nlohmann/json.hpp>

#include "gpu/description.h"

// The lessons and the published table measure with the probe's own kernels. They hand it any tree
// of JSON, and it replaces each question in it with a number.

namespace warpglass::probe {

using Json = nlohmann::ordered_json;

/// Nanoseconds a step. The path is "shared", "scalar", "vector", "texture" or "pointer".
inline Json chase(const std::string& path, Bytes footprint = kKiB * 2) {
  return {{"kernel", "chase"}, {"path", path}, {"footprint", footprint.count()}};
}

/// Results a nanosecond, a multiply-add counting once. instrument/arithmetic.cpp names the types.
inline Json arithmetic(const std::string& type, unsigned units, unsigned chains = 8) {
  return {{"kernel", "arithmetic"}, {"type", type}, {"units", units}, {"chains", chains}};
}

/// GB/s. Zero units stands for one work-group. Fewer rounds are quicker, and a little rougher.
inline Json read(Bytes footprint, unsigned units, unsigned rounds = 8) {
  return {{"kernel", "cache_read"},
          {"footprint", footprint.count()},
          {"units", units},
          {"rounds", rounds}};
}

/// GB/s, with neighbouring lanes `stride` words apart.
inline Json read_shared(unsigned units, unsigned stride = 1) {
  return {{"kernel", "shared_read"}, {"units", units}, {"stride", stride}};
}

/// GB/s from pinned memory to the device.
inline Json copy() { return {{"kernel", "copy"}}; }

/// MHz, while that many units compute.
inline Json clock(unsigned units) { return {{"kernel", "clock"}, {"units", units}}; }

/// What a whole probe would find first, and needs in order to lay out and warm its data.
inline Json request(const gpu::Description& gpu, Json questions) {
  const Bytes first = gpu.l1.size > Bytes() ? gpu.l1.size / gpu.shared.ports : gpu.l2.size;
  const Bytes line = std::min(gpu.l1.line, gpu.l2.line);
  const Json machine = {{"units", gpu.units * gpu.partitions_per_unit()},
                        {"first_cache", first.count()},
                        {"last_cache", std::max(gpu.l2.size, gpu.l3.size).count()},
                        {"line", line.count()},
                        {"scalar_cache", gpu.constant_cache.size.count()},
                        {"scalar_line", std::min(gpu.constant_cache.line, line).count()}};
  return {{"machine", machine}, {"questions", std::move(questions)}};
}

}  // namespace warpglass::probe
