// One device's access to the memory of another.

#include "api/cuda/context.h"
#include "api/entry/binding.h"
#include "device/links.h"

namespace warpglass::api {
namespace {

bool can_be_peers(unsigned one, unsigned other) {
  return one != other && device::allows_peers(the_gpu());
}

void can_access(int* answer, int ordinal, int peer) {
  const bool is_possible = can_be_peers(device_index(ordinal), device_index(peer));
  at(answer) = is_possible ? 1 : 0;
}

unsigned index_of(int ordinal) { return device_index(ordinal); }
unsigned index_of(Context* context) {
  return Registry<Context, CUDA_ERROR_INVALID_CONTEXT>::get(context).device;
}

template <class Peer>
void enable(Peer peer, unsigned flags) {
  const unsigned owner = index_of(peer);
  require(flags == 0);
  require(can_be_peers(current_context().device, owner), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  exec::Memory& memory = the_device().memory();
  require(!memory.has_peer_access(owner), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  memory.set_peer_access(owner, true);
}

template <class Peer>
void disable(Peer peer) {
  const unsigned owner = index_of(peer);
  exec::Memory& memory = the_device().memory();
  require(memory.has_peer_access(owner), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  synchronise();
  memory.set_peer_access(owner, false);
}

void get_link_attribute(int* value, CUdevice_P2PAttribute attribute, int ordinal, int peer) {
  require(device_index(ordinal) != device_index(peer), CUDA_ERROR_INVALID_DEVICE);
  switch (attribute) {
    case CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK:
    case CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED: at(value) = 0; return;
    case CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED:
    case CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED:
      return can_access(value, ordinal, peer);
    case CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED:
      at(value) = the_gpu().peer.kind == "nvlink" ? 1 : 0;
      return;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

const Bindings kBindings{
    bind<can_access, Needs::Driver>(API(cuDeviceCanAccessPeer), API(cudaDeviceCanAccessPeer)),
    bind<enable<Context*>>(API(cuCtxEnablePeerAccess)),
    bind<enable<int>>(API(cudaDeviceEnablePeerAccess)),
    bind<disable<Context*>>(API(cuCtxDisablePeerAccess)),
    bind<disable<int>>(API(cudaDeviceDisablePeerAccess)),
    bind<get_link_attribute, Needs::Driver>(API(cuDeviceGetP2PAttribute),
                                            API(cudaDeviceGetP2PAttribute)),
};

}  // namespace
}  // namespace warpglass::api
