// The descriptors of cuDNN's graph API. Engine 0 uses tensor cores, and engine 1 does not.

#include "api/dnn/backend.h"

#include <algorithm>

#include "api/entry/binding.h"

namespace warpglass::api::dnn {
namespace {

// The numbers are cudnn_graph.h's.
enum Kind : uint8_t {
  Engine = 2,
  Configuration = 3,
  Heuristics = 4,
  Plan = 5,
  Graph = 15,
  Pack = 16,
  LastKind = 43
};
enum ValueType : uint8_t {
  Pointer = 0,
  Flag = 2,
  Integer = 3,
  Float = 4,
  Double = 5,
  VoidPointer = 6,
  Note = 11,
  Descriptor = 15,
  Letter = 24,
  Fraction = 26
};
enum Name : uint16_t {
  HeuristicsGraph = 201,
  HeuristicsResults = 202,
  ConfigurationEngine = 300,
  ConfigurationWorkspace = 303,
  PlanConfiguration = 401,
  PlanWorkspace = 402,
  GraphEngines = 802,
  PackIds = 1000,
  PackAddresses = 1001,
  EngineGraph = 1300,
  EngineIndex = 1301,
  EngineNotes = 1303,
};

constexpr int kTensorCoreNote = 0;

size_t width_of(int type) {
  switch (type) {
    case Flag:
    case Letter: return 1;
    case Pointer:
    case Integer:
    case Double:
    case VoidPointer: return 8;
    case Fraction: return 16;
    default: return 4;
  }
}

Node::Attribute attribute_of(int type, auto value) {
  return {type, std::string(reinterpret_cast<const char*>(&value), sizeof value)};
}

int64_t engines_of(const Node& graph) { return multiplies_floats(graph) ? 2 : 1; }

void create(int kind, Node** node) {
  allow(kind >= 0 && kind <= LastKind);
  at(node) = Registry<Node>::create(Node{kind});
}

void set_attribute(Node* handle, int name, int type, int64_t count, const void* values) {
  Node& node = object_of(handle);
  require(!node.is_final && count >= 0 && (values != nullptr || count == 0));
  Node::Attribute attribute{type};
  if (type == Descriptor) {
    for (const Node* given : std::span(static_cast<Node* const*>(values), count)) {
      require(object_of(given).is_final);
      attribute.nodes.push_back(*given);
    }
  } else if (count > 0) {
    attribute.bytes.assign(static_cast<const char*>(values), count * width_of(type));
  }
  node.attributes[name] = std::move(attribute);
}

void add_suggestions(Node& heuristics) {
  const Node& graph = heuristics.node(HeuristicsGraph);
  Node::Attribute results{Descriptor};
  for (int64_t index = 0; index < engines_of(graph); ++index) {
    Node engine{
        Engine,
        true,
        {{EngineGraph, {Descriptor, "", {graph}}}, {EngineIndex, attribute_of(Integer, index)}}};
    if (index == 0) engine.attributes[EngineNotes] = attribute_of(Note, kTensorCoreNote);
    results.nodes.push_back({Configuration,
                             true,
                             {{ConfigurationEngine, {Descriptor, "", {engine}}},
                              {ConfigurationWorkspace, attribute_of(Integer, int64_t{0})}}});
  }
  heuristics.attributes[HeuristicsResults] = std::move(results);
}

void finalise(Node* handle) {
  Node& node = object_of(handle);
  switch (node.kind) {
    case Graph:
      check_graph(node);
      node.attributes[GraphEngines] = attribute_of(Integer, engines_of(node));
      break;
    case Heuristics: add_suggestions(node); break;
    case Engine:
      allow(node.number(EngineIndex, 0) < static_cast<double>(engines_of(node.node(EngineGraph))));
      if (node.number(EngineIndex, 0) == 0)
        node.attributes[EngineNotes] = attribute_of(Note, kTensorCoreNote);
      break;
    case Configuration:
      node.node(ConfigurationEngine);
      node.attributes[ConfigurationWorkspace] = attribute_of(Integer, int64_t{0});
      break;
    case Plan:
      node.node(PlanConfiguration);
      node.attributes[PlanWorkspace] = attribute_of(Integer, int64_t{0});
      break;
    default: break;
  }
  node.is_final = true;
}

/// What was never set has no elements, as an engine has no knobs.
void get_attribute(Node* handle, int name, int type, int64_t wanted, int64_t* count, void* values) {
  const Node& node = object_of(handle);
  require(node.is_final && wanted >= 0);
  const Node::Attribute attribute =
      node.attributes.contains(name) ? node.attributes.at(name) : Node::Attribute{type};
  require(attribute.type == type);
  const auto held = static_cast<int64_t>(
      type == Descriptor ? attribute.nodes.size() : attribute.bytes.size() / width_of(type));
  const int64_t given = values != nullptr ? std::min(wanted, held) : 0;
  set_if_wanted(count, given > 0 ? given : held);
  if (type != Descriptor && given > 0)
    std::memcpy(values, attribute.bytes.data(), given * width_of(type));
  for (int64_t i = 0; type == Descriptor && i < given; ++i)
    object_of(static_cast<Node**>(values)[i]) = attribute.nodes[i];
}

void execute(Handle* handle, Node* plan, Node* pack) {
  require(object_of(plan).kind == Plan && plan->is_final && object_of(pack).kind == Pack &&
          pack->is_final);
  const Node& engine = plan->node(PlanConfiguration).node(ConfigurationEngine);
  const auto ids = pack->list<int64_t>(PackIds);
  const auto pointers = pack->list<Address>(PackAddresses);
  require(ids.size() == pointers.size());
  std::map<int64_t, Address> addresses;
  for (size_t i = 0; i < ids.size(); ++i) addresses[ids[i]] = pointers[i];
  enqueue_graph(stream_in(handle), engine.node(EngineGraph), engine.number(EngineIndex, 0) == 0,
                addresses);
}

const Bindings kBindings{
    bind<create, Needs::Nothing>("cudnnBackendCreateDescriptor"),
    bind<destroy_object<Node>, Needs::Nothing>("cudnnBackendDestroyDescriptor"),
    bind<set_attribute, Needs::Nothing>("cudnnBackendSetAttribute"),
    bind<get_attribute, Needs::Nothing>("cudnnBackendGetAttribute"),
    bind<finalise, Needs::Nothing>("cudnnBackendFinalize"),
    bind<execute>("cudnnBackendExecute"),
};

}  // namespace

double Node::number(int name, double otherwise) const {
  if (!attributes.contains(name) || needed(name).bytes.empty()) return otherwise;
  switch (needed(name).type) {
    case Flag: return list<uint8_t>(name).front();
    case Integer: return static_cast<double>(list<int64_t>(name).front());
    case Float: return list<float>(name).front();
    case Double: return list<double>(name).front();
    default: return list<int>(name).at(0);
  }
}

}  // namespace warpglass::api::dnn
