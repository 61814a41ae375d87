#pragma once

#include <string>

// What a profile calls PyTorch's work. None of this affects a result or a time.

namespace warpglass::device {

struct Operator {
  std::string name;  ///< Such as "aten::linear" or "AddmmBackward0"; empty if there is none.
  bool is_backward = false;  ///< The thread is autograd's, and works for another.
};

/// The operator that the calling thread is in, found from the symbols on its stack.
Operator current_operator();

/// A short name that keeps the operation, such as "add<bf16>", for one of PyTorch's kernels, whose
/// own names hide it among their template arguments. Empty for any other kernel.
std::string label_of_kernel(const std::string& symbol);

}  // namespace warpglass::device
