#include "check/host/page_key.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace warpglass::check {
namespace {

// A signal's frame holds the register of rights as one component of what XSAVE stores.
constexpr unsigned kStateLeaf = 0xd;
constexpr unsigned kRightsComponent = 9;
constexpr size_t kComponentsOffset = 512;

size_t rights_offset() {
  unsigned size = 0;
  unsigned offset = 0;
  unsigned unused = 0;
  __get_cpuid_count(kStateLeaf, kRightsComponent, &size, &offset, &unused, &unused);
  return offset;
}

}  // namespace

std::optional<int> page_key() {
  static const auto* const key = static_cast<int*>(::dlsym(RTLD_DEFAULT, "warpglass_page_key"));
  return key != nullptr && *key > 0 ? std::optional(*key) : std::nullopt;
}

void deny_key(int key) { ::pkey_set(key, PKEY_DISABLE_ACCESS); }

void allow_key(int key) { ::pkey_set(key, 0); }

void allow_key(int key, ucontext_t& context) {
  auto* const state = reinterpret_cast<std::byte*>(context.uc_mcontext.fpregs);
  // A component that is absent is zero, which allows everything.
  if ((*reinterpret_cast<uint64_t*>(state + kComponentsOffset) >> kRightsComponent & 1) != 0)
    *reinterpret_cast<uint32_t*>(state + rights_offset()) &= ~(3U << 2 * key);
}

}  // namespace warpglass::check
