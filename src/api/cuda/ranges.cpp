// How a program chooses what is profiled: cudaProfilerStart, and NVTX's interface for tools.

#include <array>
#include <mutex>
#include <set>
#include <string>

#include "api/cuda/context.h"
#include "api/entry/binding.h"
#include "api/system.h"

namespace warpglass::api {
namespace {

void start_profiling() { the_system().markers().set_profiling(true); }
void stop_profiling() { the_system().markers().set_profiling(false); }
void initialise_old_profiler() { refuse(CUDA_ERROR_NOT_SUPPORTED); }

const Bindings kBindings{
    bind<start_profiling>("cuProfilerStart", "cudaProfilerStart"),
    bind<stop_profiling>("cuProfilerStop", "cudaProfilerStop"),
    bind<initialise_old_profiler>("cuProfilerInitialize"),
};

/// The layout of `nvtxEventAttributes_t`, so that building needs no NVTX headers.
struct Attributes {
  enum class Message : int32_t { None, Narrow, Wide, Registered };

  std::array<uint64_t, 4> category_colour_and_payload;
  Message kind;
  const void* message;
};

std::string name_of(const char* text) { return text != nullptr ? text : ""; }

/// Characters outside ASCII become question marks.
std::string name_of(const wchar_t* text) {
  std::string name;
  for (; text != nullptr && *text != 0; ++text)
    name += *text > 0 && *text < 0x80 ? static_cast<char>(*text) : '?';
  return name;
}

std::string name_of(const Attributes* attributes) {
  if (attributes == nullptr || attributes->kind == Attributes::Message::None) return "";
  return attributes->kind == Attributes::Message::Wide
             ? name_of(static_cast<const wchar_t*>(attributes->message))
             : name_of(static_cast<const char*>(attributes->message));
}

template <class Name>
int push(const Name* name) {
  return the_system().markers().push_range(name_of(name));
}

template <class Name>
uint64_t start(const Name* name) {
  return the_system().markers().start_range(name_of(name));
}

int pop() { return the_system().markers().pop_range(); }
void end(uint64_t id) { the_system().markers().end_range(id); }

// All domains count as one.
int push_in_domain(void* /*domain*/, const Attributes* name) { return push(name); }
uint64_t start_in_domain(void* /*domain*/, const Attributes* name) { return start(name); }
int pop_in_domain(void* /*domain*/) { return pop(); }
void end_in_domain(void* /*domain*/, uint64_t id) { end(id); }

/// The handle of a registered string is a copy that lasts.
template <class Character>
const char* register_string(void* /*domain*/, const Character* text) {
  static auto& mutex = *new std::mutex;
  static auto& strings = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return strings.insert(name_of(text)).first->c_str();
}

using Callback = void (*)();

struct CallbackTables {
  size_t size;
  int (*find)(int module, Callback*** slots, unsigned* count);
};

/// Fills the slots of one of NVTX's modules that start at `first`.
void fill(const CallbackTables& tables, int module, unsigned first, auto... functions) {
  Callback** slots = nullptr;
  unsigned count = 0;
  if (tables.find(module, &slots, &count) == 0 || first + sizeof...(functions) > count) return;
  ((*slots[first++] = reinterpret_cast<Callback>(functions)), ...);
}

}  // namespace

// These two are for python/startup.

extern "C" [[gnu::visibility("default")]] void warpglass_set_trial(int trial) {
  the_system().markers().set_trial(static_cast<device::Trial>(trial));
}

extern "C" [[gnu::visibility("default")]] int warpglass_is_timed() {
  return the_session().settings().mode == device::Mode::Profile ? 1 : 0;
}

/// NVTX calls this in the library that NVTX_INJECTION64_PATH names. The numbers are nvtxTypes.h's.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    const void* (*export_table)(uint32_t id)) {
  constexpr uint32_t kCallbacks = 1;
  constexpr int kCore = 1;
  constexpr int kDomains = 5;
  const auto* tables = static_cast<const CallbackTables*>(export_table(kCallbacks));
  if (tables == nullptr) return 0;
  fill(*tables, kCore, 4, start<Attributes>, start<char>, start<wchar_t>, end, push<Attributes>,
       push<char>, push<wchar_t>, pop);
  fill(*tables, kDomains, 2, start_in_domain, end_in_domain, push_in_domain, pop_in_domain);
  fill(*tables, kDomains, 10, register_string<char>, register_string<wchar_t>);
  return 1;
}

}  // namespace warpglass::api
