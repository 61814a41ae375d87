#pragma once

#include <ucontext.h>

#include <map>

#include "check/host/system_calls.h"
#include "check/host/traps.h"

// Between two API calls, a watch shows one thread's every access to some pages, and its system
// calls. The pages are protected, and opened for one instruction or one system call at a time.
//
// A correct program uses those pages too, and must not be able to tell. So a watch begins only if
// no other thread can run, and it ends before any system call that could wake one or that could
// change how signals are handled. Steps are slow, so it also ends when it has had its share of
// them.

namespace warpglass::check {

/// Its functions run in signal handlers, with the pages open. The program may be inside `malloc`.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void on_access(const Trap& trap) = 0;
  virtual void on_system_call(const SystemCall& call, const Trap& where) = 0;
  /// The watch has ended by itself, and the program goes on unseen.
  virtual void on_lapse() = 0;
};

struct WatchedPage {
  bool sees_reads = true;
  bool is_writable = true;  ///< When it is open.
  bool is_needed = false;   ///< The watch is of no use without it.
};

/// To be asked once before each watch.
bool may_afford_watch();
/// For the calling thread. The pages must be readable. False if it cannot be done.
bool begin_watch(Watcher& watcher, const std::map<uint64_t, WatchedPage>& pages);
/// The last thing to do before the program goes on.
void close_watched_pages();
/// Any thread may call it. False if there was none.
bool end_watch();
/// Changes whenever one begins.
uint64_t watches_begun();

/// For the handler of SIGSEGV, before it touches any memory of the program's or calls into libc.
void open_watched_pages();
/// If the watch caused the trap, sees to it and returns true.
bool handle_watched(const Trap& trap, ucontext_t& context);
/// Ends it, and tells its watcher.
void let_watch_lapse();

}  // namespace warpglass::check
