#pragma once

#include <functional>

#include "records/documents.h"
#include "records/json/tree.h"

namespace warpglass::records {

inline constexpr int kSchema = 1;

/// Takes a text piece by piece, so that a large one is never held whole.
using Sink = std::function<void(std::string_view)>;

enum class Layout {
  Indented,
  /// For the HTML page: no spaces, no '<', and after a list's first 1,000 launches each has only
  /// its `symbol` and what differs from that kernel's launch before it.
  Script,
};

void write_json(const Run& document, const Sink& sink, Layout layout = Layout::Indented);
void write_json(const Profile& document, const Sink& sink, Layout layout = Layout::Indented);
void write_json(const Check& document, const Sink& sink, Layout layout = Layout::Indented);
void write_json(const Comparison& document, const Sink& sink, Layout layout = Layout::Indented);
void write_json(const Json& document, const Sink& sink, Layout layout = Layout::Indented);

Json to_json(const Device& device);

/// Adds a string or a number to `text`, as JSON spells it.
void append_json(std::string& text, std::string_view value);
void append_json(std::string& text, double value);
/// A whole one has no decimal point.
void append_counter(std::string& text, double value);

}  // namespace warpglass::records
