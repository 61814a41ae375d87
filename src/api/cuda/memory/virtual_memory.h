#pragma once

#include <optional>

#include "api/cuda/context.h"

namespace warpglass::api {

struct Physical {
  std::shared_ptr<exec::PhysicalMemory> memory;
  size_t bytes;
  CUmemAllocationProp properties;
  unsigned handles = 1;
};

struct Mapping {
  std::shared_ptr<Physical> physical;
  std::array<CUmemAccess_flags, exec::kMostDevices> device_access{};  ///< By index.
  CUmemAccess_flags host_access = CU_MEM_ACCESS_FLAGS_PROT_NONE;
};

struct AddressRange {
  CUdeviceptr start;
  size_t bytes;
};

/// These find what holds an address.
const Mapping* find_mapping(CUdeviceptr address);
std::optional<AddressRange> find_reservation(CUdeviceptr address);

}  // namespace warpglass::api
