#pragma once

#include <compare>
#include <string>

namespace warpglass {

struct PythonLine {
  std::string file;
  unsigned line = 0;
  std::string function;

  auto operator<=>(const PythonLine&) const = default;
};

/// Whether a Python interpreter runs in this process.
bool is_python_process();

/// The innermost line of the user's own Python that led the calling thread here, or null. It needs
/// no lock of Python's. The result lasts for ever, so a stack of return addresses may hold it.
const PythonLine* current_python_line();

/// Null unless `current_python_line` gave this address.
const PythonLine* as_python_line(const void* address);

}  // namespace warpglass
