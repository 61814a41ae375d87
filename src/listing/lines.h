#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "exec/kernel.h"
#include "listing/opcodes.h"

namespace warpglass::listing {

/// Numbers the instructions of all a kernel's routines in one row, as `machine::PtxMap` does.
using SiteId = uint32_t;

/// Finds the PTX instructions that a listing's line numbers stand for.
class Lines {
 public:
  explicit Lines(const exec::Kernel& kernel);

  size_t size() const { return ops_.size(); }
  const exec::Op& op(SiteId site) const { return *ops_[site]; }
  const ptx::Instruction& operator[](SiteId site) const { return *ops_[site]->instruction; }

  /// The first instruction on that line, if there is any.
  std::optional<SiteId> site_of(const Instruction& instruction) const;
  /// The access, barrier or the like on that line which the machine instruction carries out.
  std::optional<SiteId> counterpart_of(const Instruction& instruction) const;
  /// The branch, return or exit on that line.
  std::optional<SiteId> jump_of(const Instruction& instruction) const;

 private:
  template <class Matches>
  std::optional<SiteId> find(const Instruction& instruction, Matches matches) const;

  std::vector<const exec::Op*> ops_;
  std::unordered_map<uint32_t, std::vector<SiteId>> by_line_;
};

/// Whether a machine instruction of that opcode can carry out the PTX instruction.
bool can_stand_for(const Instruction& instruction, const ptx::Instruction& original);

}  // namespace warpglass::listing
