#include "ptx/parser/lexer.h"

#include "support/error.h"

namespace warpglass::ptx {
namespace {

constexpr size_t kLongestQuotation = 60;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_letter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }
bool starts_name(char letter) { return is_letter(letter) || letter == '_' || letter == '$'; }
bool continues_name(char letter) { return starts_name(letter) || is_digit(letter); }

}  // namespace

Lexer::Lexer(std::string_view text) : text_(text.substr(0, text.find('\0'))) {
  if (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
  scan();
}

Token Lexer::next() {
  const Token token = token_;
  scan();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

Token Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!token_.is(kind)) fail_expecting(what);
  return next();
}

void Lexer::skip_past(char closing) {
  if (!at(std::string_view(&closing, 1))) {
    for (; look() != closing; step()) {
      if (look() == '\0') fail_at(token_, fmt::format("no '{}' follows", closing));
    }
    step();
  }
  scan();
}

void Lexer::fail_at(const Token& token, std::string_view why) {
  fail("malformed PTX at line {}, column {}: {}", token.line, token.column, why);
}

void Lexer::fail_expecting(std::string_view what) const {
  if (token_.is(Token::Kind::End))
    fail_at(token_, fmt::format("expected {}, but the text ends", what));
  fail_at(token_,
          fmt::format("expected {}, found '{}'", what, token_.text.substr(0, kLongestQuotation)));
}

void Lexer::step() {
  if (text_[position_++] == '\n') {
    ++line_;
    line_start_ = position_;
  }
}

void Lexer::skip_space_and_comments() {
  for (;;) {
    const char letter = look();
    if (letter == ' ' || (letter >= '\t' && letter <= '\r')) {
      step();
    } else if (letter == '/' && look(1) == '/') {
      if (text_.substr(position_).starts_with("// begin inline asm")) inline_assembly_ = line_;
      if (text_.substr(position_).starts_with("// end inline asm")) inline_assembly_ = 0;
      while (look() != '\n' && look() != '\0') ++position_;
    } else if (letter == '/' && look(1) == '*') {
      const size_t end = text_.find("*/", position_ + 2);
      if (end == std::string_view::npos) fail_at({.line = line_}, "a comment is never closed");
      while (position_ < end + 2) step();
    } else {
      return;
    }
  }
}

void Lexer::scan_word() {
  bool in_suffixes = false;
  for (++position_;; ++position_) {
    if (look() == '.' && continues_name(look(1))) {
      in_suffixes = true;
    } else if (in_suffixes && look() == ':' && look(1) == ':') {
      ++position_;
    } else if (!continues_name(look())) {
      return;
    }
  }
}

void Lexer::scan_number() {
  const bool is_decimal = look() != '0' || !is_letter(look(1)) || (look(1) | 0x20) == 'e';
  while (continues_name(look()) || look() == '.') {
    const bool exponent_follows = is_decimal && (look() | 0x20) == 'e';
    ++position_;
    if (exponent_follows && (look() == '+' || look() == '-')) ++position_;
  }
}

void Lexer::scan_string() {
  for (++position_; look() != '"'; ++position_) {
    if (look() == '\\') ++position_;
    if (look() == '\n' || look() == '\0') fail_at(token_, "a string is never closed");
  }
  ++position_;
}

void Lexer::scan() {
  skip_space_and_comments();
  const size_t start = position_;
  token_ = {.line = line_, .column = static_cast<uint32_t>(start - line_start_ + 1)};
  const char letter = look();
  if (letter == '\0') return;
  if (starts_name(letter) || (letter == '%' && continues_name(look(1)))) {
    token_.kind = Token::Kind::Word;
    scan_word();
  } else if (letter == '.' && starts_name(look(1))) {
    token_.kind = Token::Kind::Directive;
    for (++position_; continues_name(look());) ++position_;
  } else if (is_digit(letter) || (letter == '.' && is_digit(look(1)))) {
    token_.kind = Token::Kind::Number;
    scan_number();
  } else if (letter == '"') {
    token_.kind = Token::Kind::String;
    scan_string();
  } else if (letter < ' ' || letter > '~') {
    fail_at(token_,
            fmt::format("byte {:#04x} is not PTX text", static_cast<unsigned char>(letter)));
  } else {
    token_.kind = Token::Kind::Punctuation;
    position_ += (letter == '<' || letter == '>') && look(1) == letter ? 2 : 1;
  }
  token_.text = text_.substr(start, position_ - start);
}

std::string unquote(std::string_view quoted) {
  const auto is_octal = [](char letter) { return letter >= '0' && letter <= '7'; };
  std::string text;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] != '\\') {
      text += quoted[i];
    } else if (!is_octal(quoted[i + 1])) {
      text += quoted[++i];
    } else {
      unsigned code = 0;
      for (int digits = 0; digits < 3 && is_octal(quoted[i + 1]); ++digits) {
        code = code * 8 + (quoted[++i] - '0');
      }
      text += static_cast<char>(code);
    }
  }
  return text;
}

}  // namespace warpglass::ptx
