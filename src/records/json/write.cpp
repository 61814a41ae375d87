#include "records/json/write.h"

#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace warpglass::records {
namespace {

constexpr size_t kIndent = 2;
constexpr size_t kPieceBytes = 64 << 10;
constexpr size_t kWholeLaunchesInScript = 1000;

void append_digits(std::string& text, auto number) {
  std::array<char, 32> digits;
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

template <class Value>
bool is_set(const Value& value) {
  if constexpr (kIsA<Value, std::optional>) {
    return value.has_value();
  } else if constexpr (requires { value.empty(); }) {
    return !value.empty();
  } else {
    return true;
  }
}

/// In JSON a '<' can only be inside a string, where an escape keeps it from ending a script.
void write_as_script(std::string_view text, const Sink& sink) {
  for (size_t mark = 0; (mark = text.find('<')) != std::string_view::npos;) {
    sink(text.substr(0, mark));
    sink("\\u003c");
    text.remove_prefix(mark + 1);
  }
  sink(text);
}

class Writer {
 public:
  Writer(const Sink& sink, Layout layout) : sink_(sink), layout_(layout) {}

  void write_document(const auto& document) {
    open('{');
    write_member("schema", kSchema);
    write_fields(document);
    close('}');
    if (layout_ == Layout::Indented) text_ += '\n';
    flush();
  }

  template <class Value>
  void write(const Value& value) {
    if constexpr (Record<Value>) {
      open('{');
      write_fields(value);
      close('}');
    } else if constexpr (kIsA<Value, std::optional>) {
      write(*value);
    } else if constexpr (kIsA<Value, Named>) {
      open('{');
      for (const auto& [name, member] : value) write_member(name, member);
      close('}');
    } else if constexpr (kIsA<Value, List> || kIsA<Value, std::vector> || Tuple<Value>) {
      open('[');
      write_elements(value);
      close(']');
    } else if constexpr (kIsA<Value, Quantity>) {
      write(value.count());
    } else if constexpr (std::is_same_v<Value, Outcome>) {
      append_json(text_, name_of(value));
    } else if constexpr (std::is_same_v<Value, bool>) {
      text_ += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Value>) {
      append_digits(text_, value);
    } else {
      append_json(text_, value);
    }
  }

  void flush() {
    layout_ == Layout::Script ? write_as_script(text_, sink_) : sink_(text_);
    text_.clear();
  }

 private:
  /// The text of each field of a kernel's last launch.
  using LastFields = std::vector<std::string>;

  template <class Value>
  void write_fields(const Value& record) {
    Value::fields(record, [&](const char* key, const auto& field, Presence presence) {
      write_field(key, field, presence);
    });
  }

  template <class Value>
  void write_field(const char* key, const Value& field, Presence presence) {
    if (presence == Internal || (presence == IfSet && !is_set(field))) return;
    if constexpr (std::is_same_v<Value, Named<double>>) {
      if (presence == Spread) return write_counters(field);
    }
    write_member(key, field);
  }

  void write_counters(const Named<double>& counters) {
    for (const auto& [name, value] : counters) {
      start_member(name);
      append_counter(text_, value);
    }
  }

  template <class Value>
  void write_elements(const Value& elements) {
    const auto write_element = [&](const auto& element) {
      start_item();
      write(element);
    };
    if constexpr (Tuple<Value>) {
      std::apply([&](const auto&... parts) { (write_element(parts), ...); }, elements);
    } else if constexpr (kIsA<Value, std::vector>) {
      for (const auto& element : elements) write_element(element);
    } else {
      std::map<std::string, LastFields> last_by_kernel;
      size_t count = 0;
      elements.for_each([&](const auto& element) {
        if (text_.size() >= kPieceBytes) flush();
        if constexpr (std::is_same_v<Value, List<Launch>>) {
          if (layout_ == Layout::Script && ++count > kWholeLaunchesInScript)
            return write_changes(element, last_by_kernel[element.symbol]);
        }
        write_element(element);
      });
    }
  }

  void write_changes(const Launch& launch, LastFields& last) {
    start_item();
    open('{');
    write_member("symbol", launch.symbol);
    size_t index = 0;
    Launch::fields(launch, [&](const char* key, const auto& field, Presence presence) {
      if (key == std::string_view("symbol")) return;
      const size_t start = text_.size();
      write_field(key, field, presence);
      std::string& earlier = index < last.size() ? last[index] : last.emplace_back();
      ++index;
      const std::string_view written = std::string_view(text_).substr(start);
      written == earlier ? text_.erase(start) : earlier.assign(written);
    });
    close('}');
  }

  void write_member(std::string_view key, const auto& value) {
    start_member(key);
    write(value);
  }

  void start_member(std::string_view key) {
    start_item();
    append_json(text_, key);
    text_ += layout_ == Layout::Indented ? ": " : ":";
  }

  void start_item() {
    if (!std::exchange(is_first_, false)) text_ += ',';
    break_line();
  }

  void open(char bracket) {
    text_ += bracket;
    ++depth_;
    is_first_ = true;
  }

  void close(char bracket) {
    --depth_;
    if (!std::exchange(is_first_, false)) break_line();
    text_ += bracket;
  }

  void break_line() {
    if (layout_ == Layout::Indented) text_.append(1, '\n').append(depth_ * kIndent, ' ');
  }

  const Sink& sink_;
  Layout layout_;
  std::string text_;
  size_t depth_ = 0;
  bool is_first_ = false;  ///< Nothing has been written yet inside the innermost brackets.
};

}  // namespace

void write_json(const Run& document, const Sink& sink, Layout layout) {
  Writer(sink, layout).write_document(document);
}

void write_json(const Profile& document, const Sink& sink, Layout layout) {
  Writer(sink, layout).write_document(document);
}

void write_json(const Check& document, const Sink& sink, Layout layout) {
  Writer(sink, layout).write_document(document);
}

void write_json(const Comparison& document, const Sink& sink, Layout layout) {
  Writer(sink, layout).write_document(document);
}

void write_json(const Json& document, const Sink& sink, Layout layout) {
  layout == Layout::Script ? write_as_script(json_text(document), sink)
                           : sink(json_text(document, kIndent) + "\n");
}

Json to_json(const Device& device) {
  std::string text;
  const Sink sink = [&](std::string_view piece) { text += piece; };
  Writer writer(sink, Layout::Indented);
  writer.write(device);
  writer.flush();
  return Json::parse(text);
}

void append_json(std::string& text, std::string_view value) {
  const auto is_plain = [](unsigned char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(value, is_plain)) {
    text.append(1, '"').append(value).append(1, '"');
  } else {
    text += json_text(value);
  }
}

void append_json(std::string& text, double value) {
  if (!std::isfinite(value)) {
    text += "null";
    return;
  }
  const size_t start = text.size();
  append_counter(text, value);
  if (text.find_first_of(".e", start) == std::string::npos) text += ".0";
}

void append_counter(std::string& text, double value) {
  constexpr double kLargestWhole = 0x1p63;
  if (value == std::floor(value) && std::abs(value) < kLargestWhole) {
    append_digits(text, static_cast<int64_t>(value));
  } else if (std::isfinite(value)) {
    append_digits(text, value);
  } else {
    text += "null";
  }
}

}  // namespace warpglass::records
