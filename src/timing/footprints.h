#pragma once

#include "exec/block.h"
#include "timing/bank_memo.h"
#include "timing/feed.h"

namespace warpglass::timing {

/// Turns the addresses of one resident block's accesses into footprints.
class FootprintRecorder {
 public:
  /// `number` tells the block from the others on the chip, and places its stacks.
  FootprintRecorder(const LaunchContext& context, uint32_t number)
      : gpu_(context.gpu),
        sites_(context.program.map.sites),
        relief_(context.relief),
        coalescer_(context.coalescer),
        number_(number) {}

  /// A warp of this block is about to run, on the thread that has this memo.
  void begin(exec::Block& block, BankMemo& banks) {
    block_ = &block;
    banks_ = &banks;
  }
  /// Adds the stream's own lanes of the access to its footprint at `index`.
  void record(const machine::Site& site, const exec::Access& access, unsigned warp, Stream& stream,
              uint32_t index);
  void record(const exec::RangeAccess& access, Stream& stream, uint32_t index);
  /// The warp has stopped, so its footprints must be complete and allocations may be freed.
  void finish();

 private:
  void record_shared(const machine::Site& site, const Lanes& lanes, exec::AccessKind kind,
                     Footprint& footprint);
  void record_remote(const Lanes& lanes, exec::AccessKind kind, Footprint& footprint) const;
  void record_contended_words(const Lanes& lanes, Stream& stream, Footprint& footprint) const;
  void record_global(const Lanes& lanes, exec::AccessKind kind, const machine::Site& site,
                     Stream& stream, Footprint& footprint);
  void record_local(const Lanes& lanes, unsigned warp, Stream& stream, Footprint& footprint) const;
  void make_ideal(exec::AccessKind kind, Stream& stream, Footprint& footprint);
  void make_physical(std::span<LineAccess> lines);
  void finish_gathering();

  const gpu::Description& gpu_;
  const std::vector<machine::Site>& sites_;
  const Relief* relief_;
  const Coalescer& coalescer_;
  exec::Block* block_ = nullptr;
  BankMemo* banks_ = nullptr;
  uint32_t number_;
  uint64_t combined_block_ = UINT64_MAX;  ///< The last one to make its ideal atomic.
  std::vector<uint32_t> gathered_words_;
  std::pair<Stream*, uint32_t> gathering_{};  ///< Where they belong.
  const exec::Allocation* allocation_ = nullptr;
};

}  // namespace warpglass::timing
