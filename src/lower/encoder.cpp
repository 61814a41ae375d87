#include "lower/encoder.h"

#include <algorithm>
#include <utility>

#include "gpu/occupancy.h"

namespace warpglass::lower {
namespace {

using namespace machine;

constexpr int64_t kLongestDelay = UINT16_MAX;

/// Where a scheduler's waves share a pool of scoreboards, fewer waves get more each.
unsigned scoreboards_of_wave(const gpu::Description& gpu, unsigned registers) {
  const gpu::Unit& unit = gpu.unit;
  if (unit.tokens == 0) return kBlockScoreboards;
  if (unit.token_pool == 0) return unit.tokens;
  const unsigned waves = std::max(gpu::waves_that_fit(gpu, registers), 1U);
  return std::clamp(unit.token_pool / waves, 1U, unit.tokens);
}

/// Whether the operand at `index` is still latched from the instruction before. The two factors of
/// a product may change places.
bool is_reused(const Node& node, size_t index, const Node& previous) {
  const size_t found =
      std::ranges::find(previous.operands, node.operands[index]) - previous.operands.begin();
  return found < previous.operands.size() && (found < 2) == (index < 2);
}

/// Where a slot writes only its own bank, listings say which it is: "x:ADD", "xyzw:MULLO_INT".
std::string name_in(unsigned slots, const Node& node, const gpu::Description& gpu) {
  constexpr std::string_view kLetters = "xyzwtuvs";
  std::string text;
  for (size_t slot = 0; gpu.unit.slot_banks && slot < kLetters.size(); ++slot) {
    if ((slots >> slot & 1) != 0) text += kLetters[slot];
  }
  return text.append(text.empty() ? "" : ":").append(node.name);
}

}  // namespace

Encoder::Encoder(const gpu::Description& gpu, size_t register_ids, unsigned registers,
                 Program& program)
    : gpu_(gpu),
      program_(program),
      block_scoreboards_(scoreboards_of_wave(gpu_, registers)),
      scoreboards_of_register_(register_ids) {}

/// A load that finds no counter free shares the one that is awaited nearest to its own first use.
/// Whoever waits for a counter waits for all its loads.
uint8_t Encoder::share_counter(size_t first_use, size_t place) {
  const auto best = std::ranges::min_element(counter_awaited_at_, {}, [&](size_t awaited) {
    return awaited <= place ? 0 : std::max(awaited, first_use) - std::min(awaited, first_use) + 1;
  });
  *best = *best <= place ? first_use : std::min(*best, first_use);
  return best - counter_awaited_at_.begin();
}

uint8_t Encoder::take_scoreboard(const Node& node, size_t first_use, size_t place) {
  if (!node.sets_scoreboard) return kNoScoreboard;
  if (!node.exports.empty()) {
    return kBlockScoreboards + lasting_scoreboards_taken_++ % (kScoreboards - kBlockScoreboards);
  }
  const unsigned counters = counter_awaited_at_.size();
  if (counters != 0 && node.operation.port == kGlobalPort) return share_counter(first_use, place);
  return counters + block_scoreboards_taken_++ % (block_scoreboards_ - counters);
}

void Encoder::charge_register_reads(const Node& node, const Node* previous, Operation& operation) {
  if (gpu_.unit.register_reads == 0) return;
  double reads = 0;
  for (size_t index = 0; index < node.operands.size(); ++index) {
    if (previous == nullptr || !is_reused(node, index, *previous)) {
      reads += operation.pipe == gpu::PipeKind::Fp64 ? 2 : 1;
    }
  }
  const double excess = reads / gpu_.unit.register_reads - std::max<int>(operation.occupancy, 1);
  owed_cycles_ += std::clamp(excess, 0.0, 1.0);
  if (owed_cycles_ < 1) return;
  owed_cycles_ -= 1;
  ++operation.issue;
  ++operation.occupancy;
}

Schedule Encoder::encode(const std::vector<Node>& nodes, const std::vector<Placement>& order) {
  std::vector<Operation>& operations = program_.operations;
  const uint32_t begin = operations.size();
  const int64_t interval = gpu_.unit.wave_issue_interval.count();
  const int64_t clause_switch = gpu_.unit.clause_switch.count();
  std::vector<int64_t> issued(nodes.size());
  std::vector<uint8_t> scoreboards(nodes.size(), kNoScoreboard);
  std::vector<bool> is_awaited(nodes.size());
  std::vector<size_t> first_use(nodes.size(), order.size());
  for (size_t place = order.size(); place-- > 0;) {
    for (const uint32_t input : nodes[order[place].node].inputs) first_use[input] = place;
  }
  block_scoreboards_taken_ = 0;
  // One counter is left for what else the wave waits for.
  counter_awaited_at_.assign(gpu_.unit.tokens == 0 ? std::max(gpu_.unit.counters, 1U) - 1 : 0, 0);
  std::vector<uint32_t> counted;  // Loads whose counters have not been awaited.
  ScoreboardSet fetches = 0;      // Of the clause that is open.
  bool in_fetch_clause = false;
  int64_t now = 0;
  const Node* previous = nullptr;

  for (size_t place = 0; place < order.size(); ++place) {
    const auto [id, joins, slots] = order[place];
    const Node& node = nodes[id];
    int64_t start = now + interval;
    ScoreboardSet waits = 0;
    for (const uint32_t input : node.inputs) {
      if (scoreboards[input] == kNoScoreboard) {
        start = std::max(start, issued[input] + latency_between(gpu_, nodes[input], node));
      } else if (!is_awaited[input]) {
        is_awaited[input] = true;
        waits |= set_of(scoreboards[input]);
      }
    }
    // A counter that has been awaited has no more to say about the loads that shared it.
    if ((waits & ((ScoreboardSet{1} << counter_awaited_at_.size()) - 1)) != 0) {
      std::erase_if(counted, [&](uint32_t load) {
        return is_awaited[load] = is_awaited[load] || (waits & set_of(scoreboards[load])) != 0;
      });
    }
    if (!joins) {
      Operation& operation = operations.emplace_back(node.operation);
      const ptx::SourceLine source = node.origin->source;
      program_.origins.push_back(
          {name_in(slots, node, gpu_), source.file, source.line, node.origin->ptx_line});
      operation.scoreboard = scoreboards[id] = take_scoreboard(node, first_use[id], place);
      if (operation.scoreboard < counter_awaited_at_.size()) counted.push_back(id);
      operation.needs_free_scoreboard =
          gpu_.unit.tokens != 0 && operation.scoreboard < kBlockScoreboards;
      charge_register_reads(node, std::exchange(previous, &node), operation);
      // Fetches and jumps are the work of a sequencer, which leaves the slots to other waves.
      const bool is_sequenced =
          clause_switch != 0 && !is_pipe(operation.port) && operation.port != kSharedPort;
      if (!is_sequenced) operation.issue *= gpu_.unit.issue_interval.count();
      if (clause_switch != 0 && in_fetch_clause != (operation.port == kGlobalPort)) {
        in_fetch_clause = !in_fetch_clause;
        operation.switches_clause = true;
        waits |= std::exchange(fetches, 0);
      }
      if (in_fetch_clause) fetches |= set_of(operation.scoreboard);
      operation.delay = std::min(start - now, kLongestDelay);
      now = start;
    } else {
      program_.origins.back().text.append(" | ").append(name_in(slots, node, gpu_));
    }
    Operation& operation = operations.back();
    operation.waits |= waits;
    operation.filled += node.slots;
    operation.occupancy = std::max(operation.occupancy, node.operation.occupancy);
    issued[id] = now;
    for (const ptx::RegisterId id_in : node.imports) {
      imports_.emplace_back(operations.size() - 1, id_in);
    }
    for (const ptx::RegisterId id_out : node.exports) {
      scoreboards_of_register_[id_out] |= set_of(scoreboards[id]);
    }
  }
  return {begin, static_cast<uint32_t>(operations.size())};
}

void Encoder::add_copy(ptx::RegisterId copy, ptx::RegisterId original) {
  copies_.emplace_back(copy, original);
}

void Encoder::finish() {
  for (const auto& [copy, original] : copies_) {
    scoreboards_of_register_[copy] |= scoreboards_of_register_[original];
  }
  for (const auto& [operation, id] : imports_) {
    program_.operations[operation].waits |= scoreboards_of_register_[id];
  }
}

}  // namespace warpglass::lower
