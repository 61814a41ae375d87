#include "exec/movement/printf.h"

#include <algorithm>
#include <bit>
#include <cstdio>

#include "support/units.h"

namespace warpglass::exec::movement {
namespace {

constexpr int kWidestField = 1 << 16;

class Formatter {
 public:
  Formatter(std::string_view format, const PrintfArguments& arguments)
      : rest_(format), arguments_(arguments) {}

  Printed run() {
    while (!rest_.empty()) {
      const size_t percent = std::min(rest_.find('%'), rest_.size());
      printed_.text += take(percent);
      if (!rest_.empty()) convert();
    }
    return std::move(printed_);
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view take_any_of(std::string_view characters) {
    return take(rest_.find_first_not_of(characters));
  }
  bool accept(char wanted) { return rest_.starts_with(wanted) && !take(1).empty(); }

  uint64_t next(unsigned bytes) {
    offset_ = round_up(offset_, bytes) + bytes;
    return arguments_.read(offset_ - bytes, bytes);
  }

  int take_number() {
    if (accept('*')) {
      ++printed_.arguments_used;
      return std::clamp(static_cast<int>(next(4)), -kWidestField, kWidestField);
    }
    int number = 0;
    for (const char digit : take_any_of("0123456789"))
      number = std::min(number * 10 + (digit - '0'), kWidestField);
    return number;
  }

  template <class Value>
  void append(std::string_view conversion, Value value) {
    const std::string pattern = "%" + flags_ + "*.*" + std::string(conversion);
    const int length =
        std::max(std::snprintf(nullptr, 0, pattern.c_str(), width_, precision_, value), 0);
    std::string field(length, '\0');
    std::snprintf(field.data(), field.size() + 1, pattern.c_str(), width_, precision_, value);
    printed_.text += field;
  }

  void append_integer(char conversion, uint64_t bits, unsigned bytes) {
    const unsigned unused = 64 - 8 * bytes;
    if (conversion == 'd' || conversion == 'i')
      return append("lld", static_cast<long long>(bits << unused) >> unused);
    append(std::string("ll") + conversion,
           static_cast<unsigned long long>(bits << unused >> unused));
  }

  void append_vector(char conversion, bool is_real, unsigned count, unsigned bytes) {
    const uint64_t size = uint64_t{std::bit_ceil(count)} * bytes;
    offset_ = round_up(offset_, size);
    for (unsigned i = 0; i < count; ++i) {
      if (i > 0) printed_.text += ',';
      const uint64_t bits = arguments_.read(offset_ + uint64_t{i} * bytes, bytes);
      if (!is_real) {
        append_integer(conversion, bits, bytes);
      } else {
        append({&conversion, 1}, bytes == 8 ? std::bit_cast<double>(bits)
                                            : std::bit_cast<float>(static_cast<uint32_t>(bits)));
      }
    }
    offset_ += size;
  }

  void convert() {
    const std::string_view start = rest_;
    take(1);
    if (accept('%')) return printed_.text.push_back('%');
    flags_ = take_any_of("-+ #0");
    width_ = take_number();
    precision_ = accept('.') ? take_number() : -1;
    const unsigned count = accept('v') ? std::clamp(take_number(), 2, 16) : 1;
    const std::string_view size = take_any_of("hlLjzt");
    const unsigned bytes = size == "hh"                   ? 1
                           : size == "h"                  ? 2
                           : size.empty() || size == "hl" ? 4
                                                          : 8;
    const char conversion = rest_.empty() ? '\0' : take(1).front();
    const bool is_integer = std::string_view("diouxX").find(conversion) != std::string_view::npos;
    const bool is_real = std::string_view("aAeEfFgG").find(conversion) != std::string_view::npos;

    if (count > 1 && (is_integer || is_real)) {
      append_vector(conversion, is_real, count, bytes);
    } else if (is_integer) {
      append_integer(conversion, next(std::max(bytes, 4U)), bytes);
    } else if (is_real) {
      append({&conversion, 1}, std::bit_cast<double>(next(8)));
    } else if (conversion == 'c') {
      append("c", static_cast<int>(next(4)));
    } else if (conversion == 'p') {
      append("p", reinterpret_cast<void*>(next(8)));
    } else if (conversion == 's') {
      const uint64_t address = next(8);
      append("s", address == 0 ? "(null)" : arguments_.string_at(address).c_str());
    } else {
      printed_.text += start.substr(0, start.size() - rest_.size());
      return;
    }
    ++printed_.arguments_used;
  }

  std::string_view rest_;
  const PrintfArguments& arguments_;
  Printed printed_;
  uint64_t offset_ = 0;
  std::string flags_;
  int width_ = 0;
  int precision_ = -1;
};

}  // namespace

Printed format_printf(std::string_view format, const PrintfArguments& arguments) {
  return Formatter(format, arguments).run();
}

}  // namespace warpglass::exec::movement
