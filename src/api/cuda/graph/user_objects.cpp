// Objects of the program's whose lives are tied to those of graphs.

#include <algorithm>
#include <climits>

#include "api/cuda/graph/graph.h"
#include "api/entry/binding.h"

namespace warpglass::api {

struct UserObject {
  UserObject(CUhostFn destroy, void* data) : destroy(destroy), data(data) {}
  UserObject(const UserObject&) = delete;
  ~UserObject() {
    device::Stream own = the_device().make_stream();
    call_program(own, [destroy = destroy, data = data] { destroy(data); });
  }

  CUhostFn destroy;
  void* data;
  unsigned program_references = 0;
};

namespace {

using UserObjects = Registry<UserObject, CUDA_ERROR_INVALID_VALUE>;

void check_count(unsigned count) { require(count > 0 && count <= INT_MAX); }

void create(UserObject** object, void* data, CUhostFn destroy, unsigned references,
            unsigned flags) {
  require(object != nullptr && destroy != nullptr && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  check_count(references);
  *object = UserObjects::create(destroy, data);
  (*object)->program_references = references;
}

void retain(UserObject* object, unsigned count) {
  check_count(count);
  UserObjects::get(object).program_references += count;
}

void release(UserObject* object, unsigned count) {
  check_count(count);
  require(UserObjects::get(object).program_references >= count);
  object->program_references -= count;
  if (object->program_references == 0) UserObjects::remove(object);
}

void give_to_graph(Graph* graph, UserObject* object, unsigned count, unsigned flags) {
  check_count(count);
  require(flags <= CU_GRAPH_USER_OBJECT_MOVE);
  auto& held = Graphs::get(graph).user_objects;
  held.insert(held.end(), count, UserObjects::share(object));
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) release(object, count);
}

void take_from_graph(Graph* graph, UserObject* object, unsigned count) {
  check_count(count);
  std::erase_if(Graphs::get(graph).user_objects, [&](const auto& held) {
    const bool goes = held.get() == object && count > 0;
    count -= goes ? 1 : 0;
    return goes;
  });
}

const Bindings kBindings{
    bind<create>(API(cuUserObjectCreate), API(cudaUserObjectCreate)),
    bind<retain>(API(cuUserObjectRetain), API(cudaUserObjectRetain)),
    bind<release>(API(cuUserObjectRelease), API(cudaUserObjectRelease)),
    bind<give_to_graph>(API(cuGraphRetainUserObject), API(cudaGraphRetainUserObject)),
    bind<take_from_graph>(API(cuGraphReleaseUserObject), API(cudaGraphReleaseUserObject)),
};

}  // namespace
}  // namespace warpglass::api
