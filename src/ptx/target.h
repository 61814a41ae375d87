#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace warpglass::ptx {

/// What code was compiled for, such as sm_90a.
struct Target {
  /// From the most portable to the least: no suffix, "f" and "a".
  enum class Features : uint8_t { Baseline, Family, Architecture };

  unsigned capability = 0;  ///< 90 for compute capability 9.0.
  Features features = Features::Baseline;

  auto operator<=>(const Target&) const = default;

  /// Whether a GPU of this compute capability takes a cubin for the target, or PTX.
  bool cubin_runs_on(unsigned gpu) const;
  bool ptx_runs_on(unsigned gpu) const;

  /// "90a", to follow "sm_" or "compute_".
  std::string name() const;
};

/// From "sm_90a" or "compute_90a".
Target target_named(std::string_view name);

/// What the header of a PTX text says. Its capability is 0 if there is no such header.
Target target_of_text(std::string_view ptx);

/// "9.0" for 90.
std::string capability_text(unsigned capability);

/// The options of ptxas that change what a kernel computes, or how many registers it has.
struct AssemblerOptions {
  unsigned max_registers = 0;  ///< 0 for no limit, like the next.
  unsigned max_threads = 0;
  bool fuses = true;  ///< Whether a multiplication and an addition may become one instruction.
};

/// From a command line of ptxas, as fat binaries and cubins record it.
AssemblerOptions read_assembler_options(std::string_view command);
std::string write_assembler_options(const AssemblerOptions& options);

}  // namespace warpglass::ptx
