// The library that is preloaded into every process below the command line. Most of those never
// use CUDA, so it depends on the C library alone and only looks at what gets loaded. The simulator
// comes in when something that holds CUDA code does.

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "api/preload/hooks.h"
#include "support/elf.h"
#include "support/mapped_file.h"

namespace warpglass::api {
namespace {

using Path = std::array<char, PATH_MAX>;

constexpr int kOwnFailureStatus = 2;
constexpr const char* kExecutablePath = "/proc/self/exe";

struct LoadedObject {
  uintptr_t address = 0;  ///< Any address inside it.
  const char* path = nullptr;
  uintptr_t base = 0;
};

int match_object(dl_phdr_info* info, size_t, void* wanted) {
  auto& object = *static_cast<LoadedObject*>(wanted);
  for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
    const uintptr_t offset = object.address - info->dlpi_addr - segment.p_vaddr;
    if (segment.p_type != PT_LOAD || offset >= segment.p_memsz) continue;
    object.path = info->dlpi_name[0] != '\0' ? info->dlpi_name : kExecutablePath;
    object.base = info->dlpi_addr;
    return 1;
  }
  return 0;
}

LoadedObject object_at(uintptr_t address) {
  LoadedObject object{address};
  ::dl_iterate_phdr(match_object, &object);
  return object;
}

const char* own_path() { return object_at(reinterpret_cast<uintptr_t>(&object_at)).path; }

size_t folder_length(const char* path) { return ::basename(path) - path; }

bool starts_with(const char* text, const char* prefix) {
  return std::strncmp(text, prefix, std::strlen(prefix)) == 0;
}

bool is_ours(const char* path) {
  const char* own = own_path();
  return std::strncmp(path, own, folder_length(own)) == 0;
}

/// NVIDIA's own copy of a library that Warpglass replaces or listens in on.
bool is_known_library(const char* path) {
  for (const char* name :
       {"libcudart", "libcublas", "libcudnn.", "libcudnn-", "libcufft.", "libcufft-", "libcurand",
        "libcusolver", "libcusparse", "libcupti", "libnccl.", "libnvrtc.", "libnvJitLink"}) {
    if (starts_with(::basename(path), name)) return true;
  }
  return false;
}

bool has_static_runtime(const char* path) {
  const MappedFile file(path);
  const elf::ByteSpan names = elf::Object(file.bytes()).symbols(SHT_SYMTAB).names;
  if (names.empty()) return false;
  for (const char* mark : {"__cuda", "libcudart_static"}) {
    if (::memmem(names.data(), names.size(), mark, std::strlen(mark)) != nullptr) return true;
  }
  return false;
}

template <class Function>
Function* simulator_function(const char* name) {
  const char* own = own_path();
  Path path;
  std::snprintf(path.data(), path.size(), "%.*slibwarpglass.so",
                static_cast<int>(folder_length(own)), own);
  void* library = ::dlopen(path.data(), RTLD_LAZY | RTLD_NODELETE);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) {
    std::fprintf(stderr, "warpglass: cannot load the simulator: %s\n", ::dlerror());
    ::_exit(kOwnFailureStatus);
  }
  return reinterpret_cast<Function*>(function);
}

#define SIMULATOR(name) simulator_function<decltype(name)>(#name)

void inspect(const LoadedObject& object) {
  const int saved_errno = errno;
  if (object.path != nullptr && !is_ours(object.path) &&
      (is_known_library(object.path) || has_static_runtime(object.path))) {
    SIMULATOR(warpglass_adopt_object)(object.path, object.base);
  }
  errno = saved_errno;
}

__attribute__((constructor)) void start(int argc, char** argv) {
  inspect(object_at(::getauxval(AT_PHDR)));
  const char* program = program_invocation_short_name;
  if (std::strcmp(program, "nvcc") == 0 || std::strcmp(program, "fatbinary") == 0 ||
      starts_with(program, "ptxas")) {
    SIMULATOR(warpglass_adopt_compiler)(argc, argv);
  }
}

extern "C" [[gnu::visibility("hidden")]] void inspect_caller() {
  const LoadedObject caller = object_at(reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  if (caller.path != kExecutablePath) inspect(caller);
}

/// Overwrites the start of a function with a jump, which leaves its return address as it is.
void redirect(void* function, void (*replacement)()) {
  struct [[gnu::packed]] Jump {
    uint16_t load_rax = 0xb848;
    void (*target)();
    uint16_t jump_to_rax = 0xe0ff;
  };
  const Jump jump{.target = replacement};
  const uintptr_t offset = reinterpret_cast<uintptr_t>(function) % ::getauxval(AT_PAGESZ);
  void* page = static_cast<char*>(function) - offset;
  if (::mprotect(page, offset + sizeof jump, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
  std::memcpy(function, &jump, sizeof jump);
  ::mprotect(page, offset + sizeof jump, PROT_READ | PROT_EXEC);
}

}  // namespace

/// Every shared object calls this profiler hook, if anything defines it, after it is relocated and
/// before its constructors run. That is the one moment at which a static runtime in a library can
/// be patched, and wrapping dlopen would both come too late and break the caller's search path.
WARPGLASS_EXPORT void __gmon_start__() __attribute__((alias("inspect_caller")));

/// A program that is built for gprof has a hook of its own, which hides the one above. That hook
/// calls this on its first call and does nothing on later ones, so from then on it can be ours.
WARPGLASS_EXPORT void __monstartup(uintptr_t first, uintptr_t last) {
  reinterpret_cast<decltype(&__monstartup)>(::dlsym(RTLD_NEXT, "__monstartup"))(first, last);
  void* hook = ::dlsym(RTLD_DEFAULT, "__gmon_start__");
  if (object_at(reinterpret_cast<uintptr_t>(hook)).path == kExecutablePath)
    redirect(hook, inspect_caller);
}

}  // namespace warpglass::api
