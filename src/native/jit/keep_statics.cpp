// A process may exit while a kernel is being compiled, so LLVM's statics are never destroyed. The
// linker sends this library's registrations of destructors here.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name.
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}
