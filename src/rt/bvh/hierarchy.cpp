#include "rt/bvh/hierarchy.h"

#include <dlfcn.h>
#if __has_include(<embree4/rtcore.h>)
#include <embree4/rtcore.h>
#else
#include <embree3/rtcore.h>
#endif

#include <new>

#include "support/error.h"

namespace warpglass::rt {
namespace {

constexpr const char* kLibrary = "libwarpglass_embree.so";
constexpr unsigned kDeepest = 64;

/// What Embree's callbacks make: a node with other nodes below it, or with up to six items.
struct Draft {
  std::array<const Draft*, kNodeWidth> below{};
  std::array<uint32_t, kNodeWidth> items{};
  uint32_t count = 0;

  bool holds_items() const { return below[0] == nullptr; }
};

template <class Function>
Function* find(void* library, const char* name) {
  void* symbol = ::dlsym(library, name);
  if (symbol == nullptr) fail("Embree lacks {}", name);
  return reinterpret_cast<Function*>(symbol);
}

void* open_library() {
  void* library = ::dlopen(kLibrary, RTLD_NOW);
  if (library == nullptr) fail("tracing rays needs Embree: {}", ::dlerror());
  return library;
}

uint32_t add_node(const Draft& draft, std::span<const Box> items, Hierarchy& tree) {
  const uint32_t index = tree.nodes.size();
  tree.nodes.emplace_back();
  Hierarchy::Node node{.count = draft.count};
  for (uint32_t i = 0; i < draft.count; ++i) {
    const Draft* below = draft.below[i];
    if (draft.holds_items() || (below->holds_items() && below->count == 1)) {
      const uint32_t item = draft.holds_items() ? draft.items[i] : below->items[0];
      node.slots[i] = {items[item], item, true};
    } else {
      const uint32_t child = add_node(*below, items, tree);
      node.slots[i] = {tree.nodes[child].bounds(), child, false};
    }
  }
  tree.nodes[index] = node;
  return index;
}

}  // namespace

Box Hierarchy::Node::bounds() const {
  Box all;
  for (const Child& child : children()) all.include(child.box);
  return all;
}

struct HierarchyBuilder::Embree {
  void* library = open_library();
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define WARPGLASS_IMPORT(name) decltype(::name)* name = find<decltype(::name)>(library, #name)
  WARPGLASS_IMPORT(rtcNewDevice);
  WARPGLASS_IMPORT(rtcReleaseDevice);
  WARPGLASS_IMPORT(rtcNewBVH);
  WARPGLASS_IMPORT(rtcReleaseBVH);
  WARPGLASS_IMPORT(rtcBuildBVH);
  WARPGLASS_IMPORT(rtcThreadLocalAlloc);
#undef WARPGLASS_IMPORT
  RTCDevice device = nullptr;

  static Draft* new_draft(RTCThreadLocalAllocator allocator, unsigned count, void* self) {
    auto* allocate = static_cast<Embree*>(self)->rtcThreadLocalAlloc;
    return new (allocate(allocator, sizeof(Draft), alignof(Draft))) Draft{.count = count};
  }
};

HierarchyBuilder::HierarchyBuilder(unsigned threads) : embree_(std::make_unique<Embree>()) {
  embree_->device = embree_->rtcNewDevice(fmt::format("threads={}", threads).c_str());
  if (embree_->device == nullptr) fail("Embree does not start on this processor");
}

HierarchyBuilder::~HierarchyBuilder() { embree_->rtcReleaseDevice(embree_->device); }

Hierarchy HierarchyBuilder::build(std::span<const Box> items) const {
  if (items.empty()) return {};
  std::vector<RTCBuildPrimitive> primitives;
  primitives.reserve(items.size());
  for (const auto& [low, high] : items) {
    const unsigned item = primitives.size();
    primitives.push_back({low.x, low.y, low.z, 0, high.x, high.y, high.z, item});
  }
  const std::unique_ptr<RTCBVHTy, void (*)(RTCBVH)> arena(embree_->rtcNewBVH(embree_->device),
                                                          embree_->rtcReleaseBVH);
  // Medium quality never splits an item, so no ray meets a translucent triangle twice.
  RTCBuildArguments arguments = rtcDefaultBuildArguments();
  arguments.buildQuality = RTC_BUILD_QUALITY_MEDIUM;
  arguments.maxBranchingFactor = arguments.minLeafSize = arguments.maxLeafSize = kNodeWidth;
  arguments.maxDepth = kDeepest;
  arguments.bvh = arena.get();
  arguments.primitives = primitives.data();
  arguments.primitiveCount = arguments.primitiveArrayCapacity = primitives.size();
  arguments.userPtr = embree_.get();
  arguments.createNode = [](RTCThreadLocalAllocator allocator, unsigned count,
                            void* embree) -> void* {
    return Embree::new_draft(allocator, count, embree);
  };
  arguments.setNodeChildren = [](void* node, void** children, unsigned count, void*) {
    for (unsigned i = 0; i < count; ++i)
      static_cast<Draft*>(node)->below[i] = static_cast<Draft*>(children[i]);
  };
  arguments.setNodeBounds = [](void*, const RTCBounds**, unsigned, void*) {};
  arguments.createLeaf = [](RTCThreadLocalAllocator allocator, const RTCBuildPrimitive* first,
                            size_t count, void* embree) -> void* {
    Draft* draft = Embree::new_draft(allocator, count, embree);
    for (size_t i = 0; i < count; ++i) draft->items[i] = first[i].primID;
    // They come in an order that depends on the threads.
    std::stable_sort(draft->items.begin(), draft->items.begin() + count);
    return draft;
  };
  const auto* root = static_cast<const Draft*>(embree_->rtcBuildBVH(&arguments));
  if (root == nullptr) fail("Embree could not build a hierarchy of {} items", items.size());
  Hierarchy tree;
  add_node(*root, items, tree);
  return tree;
}

}  // namespace warpglass::rt
