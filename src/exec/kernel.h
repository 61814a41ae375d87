#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>
#include <unordered_map>
#include <vector>

#include "exec/op.h"
#include "ptx/flow_graph.h"
#include "ptx/liveness.h"
#include "ptx/module.h"
#include "support/units.h"

namespace warpglass::exec {

class LoadedModule;

/// One function of a kernel, ready to run.
struct Routine {
  Routine(ptx::FunctionId id, ptx::Function prepared);

  /// Whether the lanes that reach it are always those of the instruction before.
  bool keeps_lanes_until(const Op& op) const;

  ptx::FunctionId function;
  ptx::Function code;  ///< After `ptx::prepare`.
  ptx::FlowGraph graph;
  ptx::Liveness liveness;
  std::vector<Op> ops;

  /// For each PTX register. Registers that are never live together share a slot.
  std::vector<Slot> slots;
  uint32_t discard_offset = 0;  ///< Where results written to `_` go.
  uint32_t register_bytes = 0;
};

struct SharedVariable {
  ptx::VariableId variable = 0;
  uint32_t address = 0;
  uint32_t bytes = 0;  ///< Zero for dynamic shared memory.
};

/// An entry point and every function that it can reach, decoded once.
class Kernel {
 public:
  Kernel(const LoadedModule& module, ptx::FunctionId entry);
  /// Another copy of a kernel, whose decoded routines `edit` may change.
  Kernel(const Kernel& original, const std::function<void(std::deque<Routine>&)>& edit);
  /// The same kernel with another body, which is prepared and gives the same results.
  Kernel(const Kernel& original, ptx::Function equivalent);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  const LoadedModule& module() const { return module_; }
  /// The one that the program launches.
  const Kernel& original() const { return *original_; }
  const ptx::Module& program() const;
  const ptx::Function& entry() const { return routines_.front().code; }
  const std::string& name() const { return entry().name; }

  /// The entry point comes first.
  const std::deque<Routine>& routines() const { return routines_; }
  const Routine* routine_of(ptx::FunctionId function) const;

  struct Parameter {
    uint32_t offset;
    uint32_t bytes;
  };
  const std::vector<Parameter>& parameters() const { return parameters_; }

  const std::vector<SharedVariable>& shared_variables() const { return shared_variables_; }
  Bytes static_shared() const { return static_shared_; }
  uint32_t dynamic_shared_address() const { return dynamic_shared_address_; }
  /// Whether it asks where the toolkit's part of shared memory is.
  bool uses_reserved_shared() const { return uses_reserved_shared_; }
  /// The `.local` variables of one thread, summed over the routines.
  Bytes local_bytes() const;

  /// A variable's address in its own space; for one on the stack, its offset in the frame.
  uint64_t address_of(ptx::VariableId variable) const;
  uint32_t memory_sites() const { return memory_sites_; }

  /// Whether one of its loops may be waiting for another thread.
  bool has_waiting_loop() const { return has_waiting_loop_; }

  /// Whether it calls the device runtime, with which kernels launch kernels.
  bool uses_device_runtime() const { return uses_device_runtime_; }

  /// State that a later layer keeps for as long as the kernel lives, made on first use.
  template <class State>
  State& attachment() const {
    const std::lock_guard lock(attachments_mutex_);
    std::shared_ptr<void>& state = attachments_[typeid(State)];
    if (!state) state = std::make_shared<State>();
    return *static_cast<State*>(state.get());
  }

  /// Throws Unsupported, naming the instruction and its line, if the kernel cannot be launched.
  void require_supported() const;

 private:
  friend class Decoder;
  struct alignas(64) Constant {
    PerLane<uint64_t> lanes;
  };

  Kernel(const LoadedModule& module, ptx::FunctionId entry, ptx::Function prepared);
  size_t collect_callees();
  void lay_out_shared_memory();
  void decode(size_t index, bool is_certain_to_be_linked);

  const LoadedModule& module_;
  const Kernel* original_ = this;
  std::deque<Routine> routines_;
  std::unordered_map<ptx::FunctionId, const Routine*> routine_by_function_;
  std::vector<Parameter> parameters_;
  std::vector<SharedVariable> shared_variables_;
  Bytes static_shared_;
  uint32_t dynamic_shared_address_ = 0;
  std::map<std::pair<Width, uint64_t>, Constant> constants_;
  uint32_t memory_sites_ = 1;  ///< Instructions with no address operand share the first.
  bool has_waiting_loop_ = false;
  bool uses_reserved_shared_ = false;
  bool uses_device_runtime_ = false;
  std::string refusal_;
  mutable std::mutex attachments_mutex_;
  mutable std::map<std::type_index, std::shared_ptr<void>> attachments_;
};

}  // namespace warpglass::exec
