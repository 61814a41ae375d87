#include "check/host/system_calls.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace warpglass::check {
namespace {

constexpr auto kPlainCalls = std::to_array<long>(
    {SYS_read,     SYS_pread64,   SYS_readv,     SYS_preadv,       SYS_preadv2,
     SYS_recvfrom, SYS_recvmsg,   SYS_write,     SYS_pwrite64,     SYS_writev,
     SYS_pwritev,  SYS_pwritev2,  SYS_sendto,    SYS_sendmsg,      SYS_open,
     SYS_openat,   SYS_close,     SYS_pipe,      SYS_pipe2,        SYS_socketpair,
     SYS_lseek,    SYS_stat,      SYS_fstat,     SYS_newfstatat,   SYS_fsync,
     SYS_unlink,   SYS_getpid,    SYS_gettid,    SYS_getrandom,    SYS_getrusage,
     SYS_times,    SYS_nanosleep, SYS_ftruncate, SYS_sched_yield,  SYS_clock_nanosleep,
     SYS_fcntl,    SYS_ioctl,     SYS_access,    SYS_gettimeofday, SYS_clock_gettime});

/// The program may have passed a bad pointer, which must not fault here.
template <class Value>
bool fetch(Value& value, uint64_t address) {
  const iovec to{&value, sizeof value};
  const iovec from{reinterpret_cast<void*>(address), sizeof value};
  return ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) == sizeof value;
}

}  // namespace

bool SystemCall::is_plain() const {
  if (number == SYS_mmap) return (arguments[3] & MAP_FIXED) == 0;
  if (number == SYS_brk) return arguments[0] >= reinterpret_cast<uint64_t>(::sbrk(0));
  return std::ranges::count(kPlainCalls, number) != 0;
}

void SystemCall::for_each_buffer(const std::function<void(const Buffer&)>& visit) const {
  const auto visit_list = [&](uint64_t list, uint64_t count, bool is_written) {
    iovec part{};
    for (uint64_t index = 0;
         index < std::min<uint64_t>(count, UIO_MAXIOV) && fetch(part, list + index * sizeof part);
         ++index)
      visit({reinterpret_cast<uint64_t>(part.iov_base), part.iov_len, is_written});
  };
  switch (number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom: return visit({arguments[1], arguments[2], true});
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto: return visit({arguments[1], arguments[2], false});
    case SYS_getrandom: return visit({arguments[0], arguments[1], true});
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2: return visit_list(arguments[1], arguments[2], true);
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2: return visit_list(arguments[1], arguments[2], false);
    case SYS_recvmsg:
    case SYS_sendmsg:
      if (msghdr message{}; fetch(message, arguments[1])) {
        visit_list(reinterpret_cast<uint64_t>(message.msg_iov), message.msg_iovlen,
                   number == SYS_recvmsg);
      }
      return;
    default: return;
  }
}

}  // namespace warpglass::check
