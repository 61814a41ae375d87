#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exec/loaded_module.h"
#include "gpu/occupancy.h"

namespace warpglass::device {

/// The code of one module.
struct Code {
  std::vector<std::string> ptx;  ///< To be linked together.
  std::string cubin;  ///< One built for this very GPU, if there is any, for its register counts.
};

class Device;
class Module;

/// A kernel that can be launched.
class Function {
 public:
  Function(Module& module, const exec::Kernel& kernel);

  Module& module() const { return module_; }
  const exec::Kernel& kernel() const { return kernel_; }

  /// For each thread: what the GPU's own compiler gave it if that is known, else an estimate.
  unsigned registers() const;
  /// The largest block that it can be launched with.
  unsigned max_threads() const;
  /// The same, but with room for all the registers that it is estimated to want.
  unsigned threads_without_spills() const;
  gpu::Occupancy occupancy(unsigned threads, Bytes dynamic_shared) const;
  /// Like `registers`, but never so many that a block that may be launched does not fit.
  unsigned registers_for_block(unsigned threads) const;

  /// Whether it reads memory that the host or another launch may change, or waits on a clock.
  bool may_wait() const { return may_wait_; }
  /// Whether it does so in a loop.
  bool may_spin() const { return may_spin_; }

  Bytes max_dynamic_shared;
  int preferred_carveout = -1;  ///< Per cent of the on-chip memory; -1 for no preference.

 private:
  const gpu::Description& gpu() const;
  bool fits(unsigned threads, unsigned registers) const;

  Module& module_;
  const exec::Kernel& kernel_;
  std::optional<unsigned> compiled_registers_;
  mutable std::optional<unsigned> estimated_registers_;
  bool may_wait_ = false;
  bool may_spin_ = false;
};

class Module : public std::enable_shared_from_this<Module> {
 public:
  /// Throws an Error that gives the line if the PTX is malformed.
  Module(Device& device, Code code);

  const gpu::Description& gpu() const { return gpu_; }
  const exec::LoadedModule& loaded() const { return loaded_; }
  const std::string& cubin() const { return code_.cubin; }
  /// Kept only if the report is to show it.
  const std::vector<std::string>& ptx() const { return code_.ptx; }

  /// Null if there is no kernel of that name.
  Function* find_function(const std::string& name);

 private:
  const gpu::Description& gpu_;
  exec::LoadedModule loaded_;
  Code code_;
  std::map<std::string, Function> functions_;
};

}  // namespace warpglass::device
