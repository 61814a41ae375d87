#pragma once

#include <utility>
#include <vector>

#include "timing/feed.h"
#include "timing/request.h"

namespace warpglass::timing {

/// The way from some of a unit's schedulers to memory: banks, first-level caches and the crossbar.
/// An access is timed at its issue, except for the requests that it sends on: the memory system
/// answers those between quanta, and never for a moment in a quantum that has already run.
class MemoryPath {
 public:
  /// Who wants to know when an access is done.
  struct Listener {
    uint32_t id = 0;  ///< A wave, unless the scoreboard is one of those below.
    uint8_t scoreboard = machine::kNoScoreboard;
  };

  static constexpr uint8_t kCoprocessorScoreboard = machine::kScoreboards;
  static constexpr uint8_t kCompletionScoreboard = machine::kScoreboards + 1;

  struct Timing {
    Cycle accepted = 0;       ///< When it left the queue.
    Cycle done = 0;           ///< As far as is known.
    unsigned unanswered = 0;  ///< How many answers its listener is still to get.
    bool went_far = false;    ///< Beyond shared memory.
  };

  MemoryPath(const gpu::Description& gpu, uint16_t unit, Bytes shared_in_use,
             std::pmr::memory_resource* memory);

  /// False if it must first hear from the memory system, in order to have room for more requests.
  bool has_room(size_t lines) const {
    return issued_ == answered_ || issued_ - answered_ + lines <= in_flight_limit_;
  }

  Timing access(const machine::Operation& operation, const Footprint& footprint,
                std::span<const LineAccess> lines, Cycle now, Listener listener,
                OperationCounts& counts, int64_t& hits);

  /// Some lines of a bulk copy, between shared memory and the L2.
  Timing transfer(RequestKind kind, std::span<const LineAccess> lines, Cycle now,
                  Listener listener);
  /// Returns when a product has read its operands.
  Cycle read_operands(unsigned passes, Cycle now);
  /// Returns when the last of the sectors has reached another unit.
  Cycle cross_to_unit(unsigned sectors, Cycle now);

  /// Of the first request that has yet to leave.
  Cycle next_departure() const { return requests_.empty() ? kNever : requests_.front().departure; }

  /// Hands over the requests that leave before `end`, in order, and counts them. They must have
  /// been answered by the next `collect_answers`.
  template <class Take>
  size_t send_off(Cycle end, Take&& take) {
    auto request = requests_.begin();
    for (; request != requests_.end() && request->departure < end; ++request) {
      request->answer = &answers_[departed_++ & (answers_.size() - 1)];
      take(*request);
    }
    const size_t count = request - requests_.begin();
    requests_.erase(requests_.begin(), request);
    return count;
  }

  template <class Visit>
  void for_each_listener(Visit&& visit) const {
    for (const Wait& wait : waits_) visit(wait.listener);
  }

  /// Takes in the answers, and tells their listeners.
  template <class Tell>
  void collect_answers(Tell&& tell) {
    if (std::exchange(answered_, departed_) == departed_) return;
    std::erase_if(waits_, [&](const Wait& wait) {
      if (!is_answered(wait.request)) return false;
      tell(wait.listener, answer_to(wait.request));
      return true;
    });
  }

  void add_load(UnitLoad& load) const;

 private:
  struct Wait {
    uint32_t request;
    Listener listener;
  };

  bool is_answered(uint32_t request) const { return static_cast<int32_t>(request - answered_) < 0; }
  Cycle answer_to(uint32_t request) const {
    return answered_ - request > answers_.size() ? 0 : answers_[request & (answers_.size() - 1)];
  }

  void use_banks(const machine::Operation& operation, const Footprint& footprint, Cycle now,
                 Timing& timing, OperationCounts& counts);
  void swap_words(const Footprint& footprint, std::span<const LineAccess> words, Timing& timing);
  Cycle translate(uint64_t address, Cycle now);
  unsigned read(Cache* cache, const gpu::Cache& figures, LineAccess line, bool is_coherent,
                Listener listener, Timing& timing);
  bool has_written(const LineAccess& line);
  /// Notes a store, and says whether it may join the same wave's last.
  bool continues_stores(uint32_t wave, Cycle now);
  unsigned write(const LineAccess& line, uint16_t wave, bool may_join, Timing& timing);
  bool join_waiting_write(const LineAccess& line, uint16_t wave, Cycle now);
  uint32_t send(const LineAccess& line, RequestKind kind, bool is_coherent, Timing& timing);
  void await(uint32_t request, Listener listener, Timing& timing);

  const gpu::Description& gpu_;
  uint16_t unit_;
  Cache l1_;
  Cache constants_;
  Resource data_path_;
  Resource banks_;  ///< Unless they share the data path.
  Resource constant_port_;
  Resource texture_unit_;
  Resource translator_;
  std::vector<uint32_t> translated_pages_;  ///< Mapped directly.
  std::vector<Resource> swapped_words_;     ///< Of shared memory, by a hash of their addresses.
  Resource outward_;
  Resource inward_;
  Resource network_;
  double shared_busy_ = 0;
  std::vector<Cycle> last_stores_;  ///< When each wave issued its latest.
  uint32_t last_writer_ = UINT32_MAX;

  uint32_t in_flight_limit_;
  uint32_t issued_ = 1;  ///< Numbers the requests; 0 stands for one that was answered long ago.
  uint32_t answered_ = 1;
  uint32_t departed_ = 1;
  std::pmr::vector<Request> requests_;  ///< That have yet to leave.
  std::pmr::vector<Cycle> answers_;     ///< Of the latest requests, as a ring.
  std::pmr::vector<Wait> waits_;
};

/// Passes on the memory system's answers to the completions that they are parts of.
class Answers {
 public:
  /// `expect` must follow.
  MemoryPath::Listener listen(Completion::Ref completion, Stall cause);
  void expect(MemoryPath::Listener listener, unsigned answers);
  void hear(MemoryPath::Listener listener, Cycle answer);

 private:
  struct Entry {
    Completion::Ref completion;
    Stall cause{};
    unsigned due = 0;
    Cycle latest = 0;
  };

  std::vector<Entry> entries_;
  std::vector<uint32_t> spare_;
};

}  // namespace warpglass::timing
