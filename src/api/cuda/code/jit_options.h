#pragma once

#include <cuda.h>

#include <string>

#include "ptx/target.h"

namespace warpglass::api {

/// The options of a just-in-time compilation.
class JitOptions {
 public:
  JitOptions() = default;

  /// Refuses a bad option, and empties the logs.
  JitOptions(unsigned count, const CUjit_option* names, void** values);

  /// Adds what they ask of the assembler.
  void apply_to(ptx::AssemblerOptions& options) const;
  void log_error(const std::string& message) const { errors_.write(message); }

 private:
  struct Log {
    char* buffer = nullptr;
    size_t size = 0;
    void** length = nullptr;  ///< The option's value, which is to say how much was written.

    void write(const std::string& text) const;
  };

  void read(CUjit_option name, void*& value);

  Log errors_;
  Log information_;
  ptx::AssemblerOptions assembler_;
};

}  // namespace warpglass::api
