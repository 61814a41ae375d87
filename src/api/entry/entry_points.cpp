#include "api/entry/entry_points.h"

#include <algorithm>
#include <fstream>
#include <mutex>
#include <unordered_map>

#include "api/entry/binding.h"
#include "api/entry/libraries.h"
#include "api/entry/own_stack.h"
#include "api/preload/hooks.h"
#include "api/system.h"
#include "check/host/api_call.h"
#include "support/error.h"

namespace warpglass::api {
namespace {

// The build gathers these lists, sorted, from the toolkit's headers and from the bindings.
#define WARPGLASS_NAME(name) #name,
constexpr std::string_view kRuntimeFunctions[] = {
#include "runtime_names.inc"
};
constexpr std::string_view kDriverFunctions[] = {
#include "driver_names.inc"
};

struct Body {
  void* code;
  Needs needs;
  const char* binding = "";  ///< The first of its names.
};

std::unordered_map<std::string, Body>& bodies() {
  static auto& table = *new std::unordered_map<std::string, Body>;
  return table;
}

void add_body(const std::string& pattern, const Body& body) {
  const size_t open = pattern.find('{');
  if (open == std::string::npos) {
    // Otherwise the order of linking would choose between the two.
    if (!bodies().emplace(pattern, body).second) fail("{} is bound twice", pattern);
    return;
  }
  const size_t close = pattern.find('}');
  for (size_t start = open + 1, end = 0; start <= close; start = end + 1) {
    end = pattern.find_first_of(",}", start);
    add_body(
        pattern.substr(0, open) + pattern.substr(start, end - start) + pattern.substr(close + 1),
        body);
  }
}

void refuse_call() {
  fail<Unsupported>("{} is not implemented; docs/{}.md lists what is", current_call().name,
                    is_library_face(current_call().face) ? "libraries" : "cuda");
}

const Face& face_of(std::string_view name) {
  if (const Face* face = library_face_of(name)) return *face;
  if (name.starts_with("nvml")) return kManagementFace;
  return name.starts_with("cuda") || name.starts_with("__cuda") ? kRuntimeFace : kDriverFace;
}

Body body_of(std::string_view name, int major) {
  auto found = bodies().find(fmt::format("{}@{}", name, major));
  if (found == bodies().end()) found = bodies().find(std::string(name));
  return found != bodies().end() ? found->second : Body{bind<refuse_call>().body, Needs::Nothing};
}

Call describe(std::string_view name, int major) {
  constexpr size_t kSuffixLength = 5;
  const bool per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
  if (per_thread) name.remove_suffix(kSuffixLength);
  const Body body = body_of(name, major);
  return {std::string(name), &face_of(name), body.needs, per_thread, body.code, major};
}

}  // namespace

Bindings::Bindings(std::initializer_list<Binding> bindings) {
  for (const Binding& binding : bindings) {
    for (const char* name : binding.names) {
      if (name != nullptr) add_body(name, Body{binding.body, binding.needs, binding.names[0]});
    }
  }
}

void* entry_point(std::string_view name, int major) {
  static auto& mutex = *new std::mutex;
  static auto& thunks = *new std::unordered_map<std::string, void*>;
  const std::lock_guard lock(mutex);
  void*& thunk = thunks[fmt::format("{}@{}", name, major)];
  if (thunk == nullptr) thunk = make_thunk(describe(name, major));
  return thunk;
}

void note_first_call(const Call& call) {
  const char* path = std::getenv("WARPGLASS_CALL_LOG");
  if (path == nullptr) return;
  std::ofstream log(path, std::ios::app);
  if (log.tellp() == 0) {
    for (const auto& [name, body] : bodies())
      log << "bound " << body.binding << "\nnamed " << name << '\n';
  }
  log << "called " << body_of(call.name, call.toolkit).binding << '\n';
}

bool is_runtime_function(std::string_view name) {
  return std::ranges::binary_search(kRuntimeFunctions, name);
}

int run_guarded(void (*body)(void*), void* context) {
  const check::ApiCall in_progress;
  const Call& call = current_call();
  const std::lock_guard lock(the_system().mutex());
  const device::HostClock::Pause paused(the_system().clock());
  int status = 0;
  call_on_own_stack([&] {
    try {
      call.face->prepare(call.needs);
      body(context);
    } catch (const std::exception&) {
      status = call.face->status_of_exception();
    }
  });
  return status;
}

}  // namespace warpglass::api

void* warpglass_entry_point(const char* name, int major) {
  return warpglass::api::entry_point(name, major);
}
