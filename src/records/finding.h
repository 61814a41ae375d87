#pragma once

#include <array>
#include <optional>

#include "records/fields.h"
#include "records/launch.h"

// What `check` records.

namespace warpglass::records {

struct FindingKind {
  std::string_view name;
  std::string_view title;
};

inline constexpr FindingKind kFaultKind{"fault", "kernel fault"};
inline constexpr FindingKind kApiKind{"api", "unread error"};
inline constexpr auto kFindingKinds = std::to_array<FindingKind>({
    {"oob", "out of bounds"},
    {"misaligned", "misaligned access"},
    {"uaf", "use after free"},
    {"uninit", "undefined value"},
    {"race", "data race"},
    {"barrier", "barrier misuse"},
    {"deadlock", "deadlock"},
    {"leak", "leak"},
    kFaultKind,
    kApiKind,
});

/// An executable or shared object, and an address in it.
using HostFrame = std::pair<std::string, uint64_t>;

struct Excerpt {
  unsigned first_line = 0;
  std::vector<std::string> lines;

  static void fields(auto& self, auto&& visit) {
    visit("first_line", self.first_line, Always);
    visit("lines", self.lines, Always);
  }
};

/// A line of source. A process knows only the calls that led to one in host code; the command line
/// looks those up, and quotes the text.
struct Place {
  std::string file;  ///< Empty without line information, and then a kernel's `line` is the PTX's.
  unsigned line = 0;
  std::vector<HostFrame> calls;
  std::optional<std::string> function;  ///< Only in host code.
  std::optional<std::string> text;
  std::optional<Excerpt> excerpt;

  static void fields(auto& self, auto&& visit) {
    visit("file", self.file, Always);
    visit("line", self.line, Always);
    visit("calls", self.calls, Internal);
    visit("function", self.function, IfSet);
    visit("text", self.text, IfSet);
    visit("excerpt", self.excerpt, IfSet);
  }
};

/// Who did what, and where.
struct Event {
  std::string kernel;  ///< The plain name; empty for the host.
  Place place;
  std::string action;
  std::optional<Dim3> block;
  std::optional<Dim3> thread;

  static void fields(auto& self, auto&& visit) {
    visit("kernel", self.kernel, Always);
    Place::fields(self.place, visit);
    visit("action", self.action, Always);
    visit("block", self.block, IfSet);
    visit("thread", self.thread, IfSet);
  }
};

struct Allocation {
  uint64_t address = 0;
  Bytes bytes;
  std::string label;
  Place made;
  std::optional<Place> freed;

  static void fields(auto& self, auto&& visit) {
    visit("address", self.address, Always);
    visit("bytes", self.bytes, Always);
    visit("label", self.label, Always);
    visit("made", self.made, Always);
    visit("freed", self.freed, IfSet);
  }
};

struct Finding {
  std::string kind;
  bool is_note = false;  ///< Worth knowing, but no fault.
  Event event;
  std::string message;
  std::string advice;
  uint64_t count = 1;
  std::optional<Event> other;  ///< The other side of a race, or the use of an undefined value.
  std::optional<Allocation> allocation;
  std::string title;
  std::string program;  ///< The executable, if some place in the finding has no file.

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind, Always);
    visit("is_note", self.is_note, Internal);
    Event::fields(self.event, visit);
    visit("message", self.message, Always);
    visit("advice", self.advice, Always);
    visit("count", self.count, Always);
    visit("other", self.other, IfSet);
    visit("allocation", self.allocation, IfSet);
    visit("title", self.title, Always);
    visit("program", self.program, IfSet);
  }

  std::vector<Place*> places() {
    std::vector<Place*> all{&event.place};
    if (other) all.push_back(&other->place);
    if (allocation) all.push_back(&allocation->made);
    if (allocation && allocation->freed) all.push_back(&*allocation->freed);
    return all;
  }
};

}  // namespace warpglass::records
