#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace warpglass::ptx {

/// An index of a PTX text, from which one kernel can be cut with all that it refers to. Making it
/// is far quicker than parsing, and it keeps the text compressed.
class Outline {
 public:
  /// Nothing if the kernels cannot be parsed apart: they call through pointers, launch one
  /// another, carry debugging information, or are not laid out as nvcc writes them.
  static std::optional<Outline> of(std::string_view text);

  /// In the order of the text.
  const std::vector<std::string>& kernel_names() const { return kernel_names_; }
  bool has_kernel(const std::string& name) const;

  // These give PTX in which each line has the number that it had.
  std::string cut_kernel(const std::string& name) const;
  std::string cut_variables() const;

 private:
  enum class Kind { Directive, Variable, Function, Kernel };

  /// One statement outside all braces.
  struct Item {
    Kind kind;
    size_t first_line;
    size_t bytes;
    std::string packed;

    std::string text() const;
  };

  bool add(std::string_view statement, size_t line);
  std::string cut(std::vector<size_t> wanted) const;

  std::vector<Item> items_;
  std::unordered_multimap<std::string, size_t> items_by_name_;
  std::vector<std::string> kernel_names_;
};

}  // namespace warpglass::ptx
