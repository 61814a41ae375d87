#include "api/cuda/launch_attributes.h"

#include <algorithm>

#include "api/cuda/attributes.h"
#include "api/cuda/status.h"
#include "support/error.h"

namespace warpglass::api {
namespace {

using Owner = LaunchAttributes::Owner;

constexpr int kMemoryDomains = 4;

#define ATTRIBUTE(name) CU_LAUNCH_ATTRIBUTE_##name

bool has(Owner owner, int attribute) {
  switch (attribute) {
    case ATTRIBUTE(ACCESS_POLICY_WINDOW):
    case ATTRIBUTE(PRIORITY):
    case ATTRIBUTE(MEM_SYNC_DOMAIN_MAP):
    case ATTRIBUTE(MEM_SYNC_DOMAIN): return true;
    case ATTRIBUTE(SYNCHRONIZATION_POLICY): return owner == Owner::Stream;
    case ATTRIBUTE(COOPERATIVE):
    case ATTRIBUTE(CLUSTER_DIMENSION):
    case ATTRIBUTE(CLUSTER_SCHEDULING_POLICY_PREFERENCE):
    case ATTRIBUTE(DEVICE_UPDATABLE_KERNEL_NODE):
    case ATTRIBUTE(PREFERRED_SHARED_MEMORY_CARVEOUT):
    case ATTRIBUTE(NVLINK_UTIL_CENTRIC_SCHEDULING): return owner != Owner::Stream;
    case ATTRIBUTE(IGNORE):
    case ATTRIBUTE(PROGRAMMATIC_STREAM_SERIALIZATION):
    case ATTRIBUTE(PROGRAMMATIC_EVENT):
    case ATTRIBUTE(PREFERRED_CLUSTER_DIMENSION):
    case ATTRIBUTE(LAUNCH_COMPLETION_EVENT): return owner == Owner::Launch;
    default: return false;
  }
}

void check_window(const CUaccessPolicyWindow& window) {
  const size_t largest = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
  require(window.num_bytes <= largest && window.hitRatio >= 0 && window.hitRatio <= 1 &&
          window.missProp != CU_ACCESS_PROPERTY_PERSISTING);
}

void check(Owner owner, int attribute, const CUlaunchAttributeValue& value) {
  const auto number = static_cast<unsigned>(value.priority);  // Most values are one word.
  switch (attribute) {
    case ATTRIBUTE(ACCESS_POLICY_WINDOW): return check_window(value.accessPolicyWindow);
    case ATTRIBUTE(SYNCHRONIZATION_POLICY):
      return require(number >= CU_SYNC_POLICY_AUTO && number <= CU_SYNC_POLICY_BLOCKING_SYNC);
    case ATTRIBUTE(CLUSTER_SCHEDULING_POLICY_PREFERENCE):
      return require(owner == Owner::Node || number <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
    case ATTRIBUTE(MEM_SYNC_DOMAIN_MAP):
      return require(std::max(value.memSyncDomainMap.default_, value.memSyncDomainMap.remote) <
                     kMemoryDomains);
    case ATTRIBUTE(MEM_SYNC_DOMAIN):
    case ATTRIBUTE(NVLINK_UTIL_CENTRIC_SCHEDULING): return require(number <= 1);
    case ATTRIBUTE(DEVICE_UPDATABLE_KERNEL_NODE):
      if (number != 0 && owner == Owner::Node)
        fail<Unsupported>("{}: kernels cannot update a graph's nodes", current_call().name);
      return require(owner == Owner::Node, CUDA_ERROR_NOT_SUPPORTED);
    case ATTRIBUTE(PREFERRED_SHARED_MEMORY_CARVEOUT):
      return require(value.priority >= -1 && value.priority <= 100);
    default: return;
  }
}

}  // namespace

CUlaunchAttributeValue LaunchAttributes::get(Owner owner, int attribute) const {
  require(has(owner, attribute) && attribute != ATTRIBUTE(NVLINK_UTIL_CENTRIC_SCHEDULING));
  if (const auto found = values_.find(attribute); found != values_.end()) return found->second;
  CUlaunchAttributeValue value{};
  if (attribute == ATTRIBUTE(SYNCHRONIZATION_POLICY)) value.priority = -1;  // The context's.
  if (attribute == ATTRIBUTE(MEM_SYNC_DOMAIN_MAP)) value.memSyncDomainMap.remote = 1;
  return value;
}

void LaunchAttributes::set(Owner owner, int attribute, CUlaunchAttributeValue value) {
  require(has(owner, attribute));
  check(owner, attribute, value);
  if (attribute == ATTRIBUTE(PRIORITY)) return set_priority(value.priority);
  values_[attribute] = value;
}

int LaunchAttributes::priority() const { return get(Owner::Node, ATTRIBUTE(PRIORITY)).priority; }

void LaunchAttributes::set_priority(int priority) {
  values_[ATTRIBUTE(PRIORITY)].priority = std::clamp(priority, kGreatestPriority, 0);
}

bool LaunchAttributes::is_cooperative() const {
  return get(Owner::Node, ATTRIBUTE(COOPERATIVE)).cooperative != 0;
}

void LaunchAttributes::set_cooperative() { values_[ATTRIBUTE(COOPERATIVE)].cooperative = 1; }

std::optional<exec::Dim3> LaunchAttributes::cluster() const {
  const auto size =
      std::bit_cast<exec::Dim3>(get(Owner::Node, ATTRIBUTE(CLUSTER_DIMENSION)).clusterDim);
  return size != exec::Dim3{0, 0, 0} ? std::optional(size) : std::nullopt;
}

bool LaunchAttributes::may_start_early() const {
  return get(Owner::Launch, ATTRIBUTE(PROGRAMMATIC_STREAM_SERIALIZATION))
             .programmaticStreamSerializationAllowed != 0;
}

LaunchAttributes LaunchAttributes::inherited() const {
  LaunchAttributes passed = *this;
  passed.values_.erase(ATTRIBUTE(SYNCHRONIZATION_POLICY));
  return passed;
}

}  // namespace warpglass::api
