#pragma once

#include <map>

#include "exec/movement/shuffle.h"
#include "native/jit/lane_access.h"
#include "native/jit/meanings.h"
#include "native/jit/workshop.h"

namespace warpglass::native {

/// Generates the code for a run of instructions with no branch among them.
///
/// Its prologue computes all that needs no memory, and so every address, and checks them together.
/// Its body then runs with no check at all. Should a check fail, the interpreter runs the same
/// instructions instead: that is how faults are raised, and how a site learns its allocation. Rare
/// instructions make segments that have only that way.
class Segment {
 public:
  /// `mask` holds the lanes that run; there is at least one.
  Segment(Workshop& shop, uint32_t begin, llvm::Value* mask);

  /// False if the next instruction has to start another segment. The first always fits.
  bool add_next();
  /// Leaves the builder after the segment.
  void finish();

 private:
  /// Accesses from one base with different offsets, which share a check.
  struct AccessGroup {
    Value address;
    llvm::Value* executing;
    ptx::Space space;
    bool loads;
    llvm::Value* limit;
    llvm::SmallVector<llvm::Value*, 4> offsets;  ///< Of each base within the window.
    llvm::SmallVector<llvm::Value*, 4> hosts;
    int64_t lowest;
    int64_t highest;
    uint32_t alignment;
  };
  struct Window {
    llvm::Value* start;
    llvm::Value* bytes;
    llvm::Value* host;
  };
  /// Where the lanes of one access are: from a pointer for each base, or else one for each lane.
  struct Places {
    Shape shape;
    llvm::SmallVector<llvm::Value*, 4> bases;
    llvm::Value* host = nullptr;
    llvm::Value* offsets = nullptr;
  };

  // segment.cpp
  const ptx::Instruction& instruction() const { return plan_.code.body[end_]; }
  const Step& step() const { return plan_.steps[end_]; }
  bool fits(const std::optional<Meaning>& meaning) const;
  bool is_late(ptx::RegisterId id) const;
  bool has_late_input() const;
  void note_inputs();
  Value current(ptx::RegisterId id);
  Value read(const ptx::Operand& operand, exec::Width width);
  Value guard();
  llvm::Value* executing_lanes();
  void write(const ptx::Operand& operand, Value value);
  void commit(ptx::RegisterId id, const Value& value);
  void commit_all(llvm::BasicBlock* done);
  void deliver(ptx::RegisterId id, const Value& value, llvm::BasicBlock* done);
  void interpret(llvm::BasicBlock* done);
  void work_in(bool is_late);

  // segment_registers.cpp
  void compute();
  bool compare_by_rows();
  Value apply(const Meaning& meaning);
  llvm::Value* immediate();
  void read_special();
  void shuffle();
  void shuffle_through_memory(exec::movement::ShuffleMode mode, int32_t control);
  void vote();

  // segment_memory.cpp
  const ptx::Operand& address_operand() const;
  bool reads_fixed_parameter() const;
  Window window(bool loads);
  Places locate(uint32_t bytes, bool loads, llvm::Value* executing);
  Places locate_lanes(const Value& address, uint32_t bytes, bool loads, llvm::Value* executing);
  llvm::Value* groups_fail(bool is_exact);
  llvm::Value* check_group(const AccessGroup& group, bool is_exact);
  void prefetch(const AccessGroup& group);
  llvm::Value* pointer_or_scratch(llvm::Value* pointer, llvm::Value* executing, unsigned part,
                                  unsigned parts);
  llvm::Value* lane_pointers(const Places& places, unsigned row, int64_t displacement);
  LanePlaces lane_places(const Places& places);
  llvm::Value* spread_mask(llvm::Value* executing, unsigned row, unsigned pitch, unsigned count);
  void load();
  void store();
  void store_rows(const Places& places, unsigned pitch, llvm::ArrayRef<llvm::Value*> vectors,
                  llvm::Value* executing);

  // segment_atomics.cpp
  void update_atomically();
  /// Returns what was there, unless the sum is deferred. Only `cas` has a replacement.
  llvm::Value* update_at(llvm::Value* target, llvm::Value* operand, llvm::Value* replacement);
  void defer_sum(llvm::Value* total, llvm::Value* addend);

  Workshop& shop_;
  Builder& builder_;
  Values& values_;
  const Plan& plan_;
  const uint32_t begin_;
  uint32_t end_;
  llvm::Value* const mask_;
  llvm::BasicBlock* prologue_;  ///< Its last block so far, as `body_` is the body's.
  llvm::BasicBlock* const body_start_;
  llvm::BasicBlock* body_;
  bool works_late_ = false;

  std::map<ptx::RegisterId, Value> inputs_;
  std::map<ptx::RegisterId, Value> written_;
  std::map<ptx::RegisterId, Value> merged_;
  std::vector<AccessGroup> groups_;
  llvm::Value* fails_;
  /// Doubles that may be NaNs. One that a later result would show need not be tested.
  std::vector<Value> open_nans_;
  bool is_interpreted_ = false;
  bool has_effects_ = false;
  unsigned gathers_ = 0;
};

}  // namespace warpglass::native
