#include "native/code_store.h"

#include <dlfcn.h>
#include <pthread.h>

#include <filesystem>
#include <map>
#include <mutex>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include "native/background.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::native {
namespace {

namespace fs = std::filesystem;

/// Never destroyed: programs launch kernels from their own static destructors.
struct Store {
  std::mutex mutex;  ///< One kernel is compiled at a time, which leaves the other cores to run.
  std::atomic<Compiler*> compiler = nullptr;
  std::map<std::string, BlockFunction> loaded;
  bool is_broken_by_fork = false;
};

Store& store() {
  static Store* const instance = [] {
    // A child that was forked in the middle of a compilation has LLVM in an unknown state.
    pthread_atfork(nullptr, nullptr, [] {
      instance->is_broken_by_fork = !std::unique_lock(instance->mutex, std::try_to_lock);
    });
    return new Store;
  }();
  return *instance;
}

/// Beside the library that holds this code, or in the `lib` beside the program's `bin`.
const std::string& compiler_path() {
  static const std::string& path = *new std::string([]() -> std::string {
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&store), &own);
    std::error_code ignored;
    for (const char* file : {own.dli_fname, "/proc/self/exe"}) {
      const fs::path folder = fs::canonical(file != nullptr ? file : "", ignored).parent_path();
      for (const fs::path& candidate :
           {folder / kCompilerLibrary, folder / "../lib/warpglass" / kCompilerLibrary}) {
        if (!folder.empty() && fs::exists(candidate, ignored)) return candidate;
      }
    }
    return "";
  }());
  return path;
}

std::string describe_processor() {
#ifdef __x86_64__
  std::string text;
  for (const unsigned leaf : {0x1U, 0x7U, 0x8000'0001U}) {
    std::array<unsigned, 4> words{};
    __get_cpuid_count(leaf, 0, &words[0], &words[1], &words[2], &words[3]);
    // The second word of the first leaf names the core that asked.
    text += fmt::format("{} {} {} {} ", words[0], leaf == 1 ? 0 : words[1], words[2], words[3]);
  }
  return text;
#else
  return fmt::format("{} {}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#endif
}

/// The compiler, and the code that plans for it and calls what it makes.
const std::string& describe_build() {
  static const std::string& build = *new std::string([] {
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&store), &own);
    return fmt::format("{} {} {}", WARPGLASS_VERSION, fingerprint(compiler_path()),
                       fingerprint(own.dli_fname != nullptr ? own.dli_fname : ""));
  }());
  return build;
}

Compiler& compiler() {
  if (Compiler* loaded = store().compiler) return *loaded;
  void* const library = dlopen(compiler_path().c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* const factory = library != nullptr ? dlsym(library, kCompilerFactory) : nullptr;
  if (factory == nullptr) fail("cannot load the compiler: {}", dlerror());
  return *(store().compiler = reinterpret_cast<Compiler* (*)()>(factory)());
}

/// The cache only saves time, so it is no error to have none.
std::optional<Cache> open_cache() try { return Cache("native"); } catch (const Error&) {
  return std::nullopt;
}

std::optional<std::string> read_entry(const std::string& key) {
  const auto cache = open_cache();
  return cache ? cache->read(key) : std::nullopt;
}

}  // namespace

bool can_compile() {
#ifdef __x86_64__
  if (exec::vector_path() == exec::VectorPath::Portable) return false;
#endif
  return !compiler_path().empty() && !store().is_broken_by_fork;
}

bool is_compiler_loaded() { return store().compiler != nullptr; }

std::string code_key(const Plan& plan) {
  return digest(fmt::format("{}\n{}\n{}\n{}", describe_build(), describe_processor(),
                            static_cast<int>(plan.vector_path), plan.fingerprint()));
}

bool is_cached(const std::string& key) { return read_entry(key).has_value(); }

BlockFunction obtain_code(const Plan& plan, const std::string& key) {
  if (!can_compile())
    fail("it needs {}, which is not installed, and a processor with AVX2", kCompilerLibrary);
  const std::lock_guard lock(store().mutex);
  BlockFunction& function = store().loaded[key];
  if (function != nullptr) return function;
  std::optional<std::string> object = read_entry(key);
  if (!object) {
    Compiler& loaded = compiler();
    without_delaying_exit([&] { object = loaded.compile(plan); });
    if (const auto cache = open_cache()) cache->write(key, *object);
  }
  return function = compiler().load(*object);
}

}  // namespace warpglass::native
