#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warpglass::ptx {

struct Token {
  enum class Kind : uint8_t {
    End,
    Word,       ///< A name with any suffixes: `%tid.x`, `ld.global.L2::128B.f32`.
    Directive,  ///< `.reg`
    Number,
    String,  ///< With its quotes.
    Punctuation,
  };

  Kind kind = Kind::End;
  std::string_view text;
  uint32_t line = 1;
  uint32_t column = 1;

  bool is(Kind wanted) const { return kind == wanted; }
};

/// Reads PTX text one token ahead.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return token_; }
  Token next();
  bool at(std::string_view text) const { return token_.text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// `what` names the token in the message if it is missing.
  Token expect(Token::Kind kind, std::string_view what);

  /// The line of the comment that opened the inline assembly which the next token is in, or 0.
  uint32_t inline_assembly() const { return inline_assembly_; }

  /// Skips past the next `closing`, without looking at what comes before it.
  void skip_past(char closing);

  [[noreturn]] static void fail_at(const Token& token, std::string_view why);
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  char look(size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  void step();
  void scan();
  void skip_space_and_comments();
  void scan_word();
  void scan_number();
  void scan_string();

  std::string_view text_;
  size_t position_ = 0;
  size_t line_start_ = 0;
  uint32_t line_ = 1;
  uint32_t inline_assembly_ = 0;
  Token token_;
};

/// The contents of a String token.
std::string unquote(std::string_view quoted);

}  // namespace warpglass::ptx
