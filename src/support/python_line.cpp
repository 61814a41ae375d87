// Frameworks call CUDA without Python's lock, and taking it could deadlock. So the stack is read by
// the function with which Python's fault handler prints it or, since 3.13 hides that, by the
// offsets that it publishes for debuggers. A thread's own frames stay as they are while it is
// outside Python.

#include "support/python_line.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <mutex>
#include <optional>
#include <set>

#include "support/descriptor.h"

namespace warpglass {
namespace {

template <class Function>
Function* exported(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

struct Interpreter {
  using Dump = void(int descriptor, void* thread);

  void* (*this_thread)() = exported<void*()>("PyGILState_GetThisThreadState");
  Dump* dump = exported<Dump>("_Py_DumpTraceback");
  const uint64_t* offsets = exported<const uint64_t>("_PyRuntime");
  const void* code_type = exported<const void>("PyCode_Type");
  int (*line_of)(const void* frame) =
      exported<int(const void*)>("PyUnstable_InterpreterFrame_GetLine");
  ssize_t (*length_of)(const void* text) = exported<ssize_t(const void*)>("PyUnicode_GetLength");
  uint32_t (*letter_at)(const void* text, ssize_t place) =
      exported<uint32_t(const void*, ssize_t)>("PyUnicode_ReadChar");
};

/// Found at load time, since a lookup waits for the loader, which may be waiting for the caller.
const Interpreter kInterpreter;

struct Known {
  std::mutex mutex;
  std::set<PythonLine> lines;
  std::set<const void*> addresses;
};

Known& known() {
  static auto& lines = *new Known;
  return lines;
}

void append_utf8(std::string& text, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array kLeads{0x00U, 0xc0U, 0xe0U, 0xf0U};
  text += static_cast<char>(kLeads[trailing] | code >> 6 * trailing);
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

/// Python writes what is not ASCII as \xe9, \u4e2d or \U0001f600.
std::string unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const size_t digits = text.starts_with("\\x")   ? 2
                          : text.starts_with("\\u") ? 4
                          : text.starts_with("\\U") ? 8
                                                    : 0;
    uint32_t code = 0;
    const bool is_escape =
        digits != 0 && text.size() >= digits + 2 &&
        std::from_chars(&text[2], &text[2] + digits, code, 16).ptr == &text[2] + digits;
    is_escape ? append_utf8(plain, code) : plain.push_back(text.front());
    text.remove_prefix(is_escape ? digits + 2 : 1);
  }
  return plain;
}

bool is_users(std::string_view file) {
  return (!file.starts_with('<') || file == "<string>" || file == "<stdin>") &&
         std::ranges::none_of(std::array{"-packages/", "/lib/python3", "/lib64/python3",
                                         "/torchinductor_", "/share/warpglass/"},
                              [&](const char* part) { return file.find(part) != file.npos; });
}

/// From `  File "train.py", line 12 in step`.
std::optional<PythonLine> parse_frame(std::string_view text) {
  constexpr std::string_view kStart = "  File \"";
  constexpr std::string_view kMiddle = "\", line ";
  constexpr std::string_view kIn = " in ";
  const size_t middle = text.rfind(kMiddle);
  const size_t in = text.find(kIn, middle);
  if (!text.starts_with(kStart) || in == text.npos) return std::nullopt;
  PythonLine frame{.file = unescaped(text.substr(kStart.size(), middle - kStart.size())),
                   .function = unescaped(text.substr(in + kIn.size()))};
  std::from_chars(&text[middle + kMiddle.size()], &text[in], frame.line);
  return frame;
}

std::string printed_stack(void* thread) {
  const Descriptor file(::memfd_create("stack", MFD_CLOEXEC));
  if (!file) return {};
  kInterpreter.dump(file.get(), thread);
  std::string text(std::max<off_t>(::lseek(file.get(), 0, SEEK_CUR), 0), '\0');
  text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

std::optional<PythonLine> from_printed_stack(void* thread) {
  const std::string stack = printed_stack(thread);
  for (size_t start = 0, end = 0; (end = stack.find('\n', start)) != stack.npos; start = end + 1) {
    std::optional<PythonLine> frame =
        parse_frame(std::string_view(stack).substr(start, end - start));
    if (frame && is_users(frame->file)) return frame;
  }
  return std::nullopt;
}

std::string text_of(const void* string) {
  std::string text;
  for (ssize_t i = 0; i < kInterpreter.length_of(string); ++i)
    append_utf8(text, kInterpreter.letter_at(string, i));
  return text;
}

/// The words of `_Py_DebugOffsets` are in other places in each version.
std::optional<PythonLine> from_frames(const void* thread) {
  enum Word : uint8_t {
    Version = 1,
    IsFreeThreaded = 2,
    CurrentFrame = 23,
    Previous = 29,
    Code = 30,
    File = 35,
    Name = 36
  };
  constexpr uint64_t kKnownVersion = 0x030d;
  const uint64_t* offsets = kInterpreter.offsets;
  if (offsets == nullptr || std::memcmp(offsets, "xdebugpy", sizeof *offsets) != 0 ||
      offsets[Version] >> 16 != kKnownVersion || offsets[IsFreeThreaded] != 0)
    return std::nullopt;
  const auto field = [&](const void* object, Word word) {
    return static_cast<const void* const*>(object)[offsets[word] / sizeof object];
  };
  for (const void* frame = field(thread, CurrentFrame); frame != nullptr;
       frame = field(frame, Previous)) {
    const void* code = field(frame, Code);
    if (static_cast<const void* const*>(code)[1] != kInterpreter.code_type) continue;
    if (std::string file = text_of(field(code, File)); is_users(file))
      return PythonLine{std::move(file),
                        static_cast<unsigned>(std::max(kInterpreter.line_of(frame), 0)),
                        text_of(field(code, Name))};
  }
  return std::nullopt;
}

}  // namespace

bool is_python_process() { return kInterpreter.this_thread != nullptr; }

const PythonLine* current_python_line() {
  void* thread = is_python_process() ? kInterpreter.this_thread() : nullptr;
  if (thread == nullptr) return nullptr;
  std::optional<PythonLine> line =
      kInterpreter.dump != nullptr ? from_printed_stack(thread) : from_frames(thread);
  if (!line) return nullptr;
  const std::lock_guard lock(known().mutex);
  const PythonLine* kept = &*known().lines.insert(std::move(*line)).first;
  known().addresses.insert(kept);
  return kept;
}

const PythonLine* as_python_line(const void* address) {
  const std::lock_guard lock(known().mutex);
  return known().addresses.contains(address) ? static_cast<const PythonLine*>(address) : nullptr;
}

}  // namespace warpglass
