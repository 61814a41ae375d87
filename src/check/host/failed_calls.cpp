#include "check/host/failed_calls.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string_view>

#include "check/host/host.h"
#include "support/imports.h"

namespace warpglass::check {
namespace {

void tell_host(const void* buffer, size_t bytes, bool is_written) {
  const int saved_errno = errno;
  Host::of_process()->on_failed_call({reinterpret_cast<uint64_t>(buffer), bytes, is_written});
  errno = saved_errno;
}

/// A call may also stop short at a guard, and leave the failure to the next.
template <auto kFunction, bool kWrites, class Buffer, class... Rest>
ssize_t move_bytes(int file, Buffer* buffer, size_t bytes, Rest... rest) {
  const ssize_t moved = kFunction(file, buffer, bytes, rest...);
  const bool stops_at_page = moved > 0 && static_cast<size_t>(moved) < bytes &&
                             (reinterpret_cast<uint64_t>(buffer) + moved) % kPageBytes == 0;
  if (stops_at_page || (moved < 0 && errno == EFAULT)) tell_host(buffer, bytes, kWrites);
  return moved;
}

template <auto kFunction, bool kWrites, class Buffer>
size_t move_items(Buffer* buffer, size_t size, size_t count, FILE* file) {
  const size_t moved = kFunction(buffer, size, count, file);
  if (moved < count && errno == EFAULT) tell_host(buffer, size * count, kWrites);
  return moved;
}

struct Wrapping {
  std::string_view name;
  uint64_t original;
  uint64_t wrapper;
};

template <class Original, class Wrapper>
Wrapping wrap(std::string_view name, Original* original, Wrapper* wrapper) {
  return {name, reinterpret_cast<uint64_t>(original), reinterpret_cast<uint64_t>(wrapper)};
}

const Wrapping* wrapping_for(std::string_view name) {
  static const std::array kWrappings{
      wrap("read", ::read, move_bytes<::read, true, void>),
      wrap("pread", ::pread, move_bytes<::pread, true, void, off_t>),
      wrap("pread64", ::pread64, move_bytes<::pread64, true, void, off_t>),
      wrap("recv", ::recv, move_bytes<::recv, true, void, int>),
      wrap("fread", ::fread, move_items<::fread, true, void>),
      wrap("write", ::write, move_bytes<::write, false, const void>),
      wrap("pwrite", ::pwrite, move_bytes<::pwrite, false, const void, off_t>),
      wrap("pwrite64", ::pwrite64, move_bytes<::pwrite64, false, const void, off_t>),
      wrap("send", ::send, move_bytes<::send, false, const void, int>),
      wrap("fwrite", ::fwrite, move_items<::fwrite, false, const void>)};
  const auto found = std::ranges::find(kWrappings, name, &Wrapping::name);
  return found != kWrappings.end() ? &*found : nullptr;
}

class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info) : info_(info) {}

  bool holds(uint64_t address) const {
    return std::ranges::any_of(segments(), [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && address - start_of(segment) < segment.p_memsz;
    });
  }

  void wrap_imports() const {
    const auto dynamic = std::ranges::find(segments(), PT_DYNAMIC, &Elf64_Phdr::p_type);
    if (dynamic == segments().end()) return;
    for (const Import& import :
         imports_of(info_.dlpi_addr, reinterpret_cast<const Elf64_Dyn*>(start_of(*dynamic)))) {
      // The wrappers would call themselves through such an address.
      const Wrapping* wrapping = import.has_own_address ? nullptr : wrapping_for(import.name);
      auto& slot = *reinterpret_cast<uint64_t*>(import.slot);
      // Until its first call, a slot may point back into its object.
      if (wrapping != nullptr && (slot == wrapping->original || holds(slot)))
        store(slot, wrapping->wrapper);
    }
  }

 private:
  std::span<const Elf64_Phdr> segments() const { return {info_.dlpi_phdr, info_.dlpi_phnum}; }
  uint64_t start_of(const Elf64_Phdr& segment) const { return info_.dlpi_addr + segment.p_vaddr; }

  void store(uint64_t& slot, uint64_t value) const {
    const uint64_t page = reinterpret_cast<uint64_t>(&slot) & -kPageBytes;
    const bool is_sealed = std::ranges::any_of(segments(), [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_GNU_RELRO && page + kPageBytes > start_of(segment) &&
             page + kPageBytes <= start_of(segment) + segment.p_memsz;
    });
    auto* const start = reinterpret_cast<void*>(page);
    if (is_sealed && ::mprotect(start, kPageBytes, PROT_READ | PROT_WRITE) != 0) return;
    std::atomic_ref(slot).store(value);
    if (is_sealed) ::mprotect(start, kPageBytes, PROT_READ);
  }

  const dl_phdr_info& info_;
};

int count_loads(dl_phdr_info* info, size_t /*size*/, void* count) {
  *static_cast<uint64_t*>(count) = info->dlpi_adds;
  return 1;
}

int wrap_imports(dl_phdr_info* info, size_t /*size*/, void* count) {
  if (*static_cast<uint64_t*>(count) != info->dlpi_adds) return 1;
  const LoadedObject object(*info);
  if (!object.holds(reinterpret_cast<uint64_t>(&wrap_imports))) object.wrap_imports();
  return 0;
}

}  // namespace

void notice_failed_calls() {
  static std::atomic<uint64_t> loads_seen = 0;
  uint64_t loads = 0;
  ::dl_iterate_phdr(count_loads, &loads);
  if (loads_seen.exchange(loads) == loads) return;
  // This waits for any object that another thread is still relocating.
  Dl_info ignored{};
  ::dladdr(&loads_seen, &ignored);
  ::dl_iterate_phdr(wrap_imports, &loads);
}

}  // namespace warpglass::check
