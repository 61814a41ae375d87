#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ptx/instruction.h"

namespace warpglass::ptx {

using VariableId = uint32_t;  ///< Indexes `Module::variables`.
using FunctionId = uint32_t;  ///< Indexes `Module::functions`.

/// Part of a variable's initial value that is the address of something else.
struct Relocation {
  uint64_t offset = 0;
  unsigned bytes = 8;
  unsigned first_byte = 0;  ///< Packed structures are given an address one byte at a time.
  Operand target;           ///< A Variable or a Function.
  bool generic = false;
};

struct Variable {
  std::string name;
  Space space = Space::Global;
  Type type = Type::None;  ///< None for a texture, sampler or surface reference.
  uint64_t bytes = 0;
  uint32_t alignment = 1;
  /// Where a Param lies among the kernel's parameters, or a Local or Argument in the stack frame.
  uint32_t offset = 0;
  bool is_defined = true;  ///< Dynamic shared memory is declared but never defined.
  bool is_managed = false;
  Space pointee = Space::Generic;  ///< From a kernel parameter's `.ptr` attribute.
  std::vector<std::byte> initial;  ///< Zero beyond its end.
  std::vector<Relocation> relocations;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  bool is_defined = false;
  uint32_t unit = 0;  ///< Which of the linked PTX texts defines it.
  /// Variables or, for a function that is passed registers, Registers.
  std::vector<Operand> parameters;
  std::vector<Operand> results;
  std::vector<Type> registers;
  std::vector<Instruction> body;

  uint32_t parameter_bytes = 0;  ///< Of a kernel.
  uint32_t frame_bytes = 0;      ///< Its Local and Argument variables together.
  uint32_t local_bytes = 0;      ///< Its Local variables alone.

  std::optional<std::array<uint32_t, 3>> max_threads;       ///< `.maxntid`
  std::optional<std::array<uint32_t, 3>> required_threads;  ///< `.reqntid`
  std::optional<uint32_t> min_blocks_per_unit;              ///< `.minnctapersm`
  std::optional<uint32_t> max_registers;                    ///< `.maxnreg`
  std::optional<std::array<uint32_t, 3>> required_cluster;  ///< `.reqnctapercluster`
  std::optional<uint32_t> max_cluster_blocks;               ///< `.maxclusterrank`
  bool needs_cluster_size = false;                          ///< `.explicitcluster`
  bool grid_counts_clusters = false;                        ///< `.blocksareclusters`

  RegisterId add_register(Type type) {
    registers.push_back(type);
    return registers.size() - 1;
  }
};

/// A checked program: one PTX text, or several linked together.
struct Module {
  unsigned version = 0;  ///< 85 for PTX ISA 8.5.
  unsigned target = 0;   ///< 90 for sm_90.
  bool is_debug = false;
  bool fuses = true;  ///< False if the assembler was told to keep each `mul` and `add` apart.
  std::vector<std::string> files;
  std::vector<Variable> variables;
  std::vector<Function> functions;

  /// "saxpy.cu:12", or "PTX line 40" where there is no line information.
  std::string place_of(const Instruction& instruction) const;
};

/// Whether a file is the CUDA toolkit's or the system's, and so not the user's own code.
bool is_toolkit_header(std::string_view path);

}  // namespace warpglass::ptx
