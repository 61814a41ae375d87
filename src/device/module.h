#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/code.h"
#include "exec/loaded_module.h"
#include "gpu/occupancy.h"
#include "ptx/outline.h"

namespace warpglass::device {

class Device;
class Module;

/// A kernel that can be launched.
class Function {
 public:
  Function(Module& module, const exec::Kernel& kernel);

  Module& module() const { return module_; }
  const exec::Kernel& kernel() const { return kernel_; }
  /// What an assembler needs for it: the module's code, or of a large module only its own part.
  Code code() const;

  /// Throws Unsupported if it cannot be run, or is evidently not what the GPU would run.
  void require_runnable() const;

  /// For each thread: what the GPU's own compiler gives it if that can be known, else an estimate.
  unsigned registers() const;
  /// The largest block that it can be launched with.
  unsigned max_threads() const;
  /// Tells the same, but asks the assembler only if the answer may depend on it.
  bool allows_block(unsigned threads) const;
  /// The same, but with room for all the registers that it is estimated to want.
  unsigned threads_without_spills() const;
  /// `carve_out` is the share of the on-chip memory, in per cent, that is to be shared memory.
  gpu::Occupancy occupancy(unsigned threads, Bytes dynamic_shared, unsigned carve_out = 100) const;
  /// Like `registers`, but never so many that a block that may be launched does not fit.
  unsigned registers_for_block(unsigned threads) const;

  /// Whether it reads memory that the host or another launch may change, or waits on a clock.
  bool may_wait() const { return may_wait_; }
  /// Whether it does so in a loop.
  bool may_spin() const { return may_spin_; }

  /// What a program may set.
  struct Attributes {
    Bytes max_dynamic_shared;
    int preferred_carveout = -1;  ///< Per cent of the on-chip memory; -1 for no preference.
    int cache_preference = 0;
    std::map<int, int> hints;  ///< The others, by the API's number.
  };

  Attributes attributes;
  void reset_attributes();

 private:
  const gpu::Description& gpu() const;
  unsigned declared_max_threads() const;
  std::optional<unsigned> compiled_registers() const;
  unsigned estimated_registers() const;
  bool fits(unsigned threads, unsigned registers) const;

  Module& module_;
  const exec::Kernel& kernel_;
  const ptx::Cubin::Kernel* compiled_ = nullptr;
  mutable std::optional<unsigned> compiled_registers_;
  mutable bool has_asked_assembler_ = false;
  mutable std::optional<unsigned> estimated_registers_;
  bool may_wait_ = false;
  bool may_spin_ = false;
  mutable bool is_runnable_ = false;
};

class Module : public std::enable_shared_from_this<Module> {
 public:
  /// Throws an Error that gives the line if the PTX is malformed. If `may_defer`, a large module is
  /// only indexed, and each kernel is parsed when it is first asked for.
  Module(Device& device, Code code, bool may_defer = false);
  /// The same code with variables of its own, but for the managed ones.
  Module(Device& device, std::shared_ptr<const Module> sibling);

  Device& device() const { return device_; }
  /// It has all the variables, but of a deferred module none of the kernels.
  const exec::LoadedModule& loaded() const { return loaded_; }
  const Code& code() const { return *code_; }
  std::vector<std::string> kernel_names() const;

  /// Null if there is no kernel of that name. Throws Unsupported if only the cubin has one.
  Function* find_function(const std::string& name);

  /// Makes variables and attributes as they were when it was loaded.
  void reset();

 private:
  friend class Function;

  const exec::Kernel* find_kernel(const std::string& name);

  Device& device_;
  std::shared_ptr<const ptx::Outline> outline_;  ///< If it is deferred.
  std::shared_ptr<const Code> code_;
  std::shared_ptr<const Module> sibling_;
  exec::LoadedModule loaded_;
  std::list<exec::LoadedModule> parts_;
  std::map<std::string, Function> functions_;
};

}  // namespace warpglass::device
