#include "timing/coalescer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "exec/movement/lane_loops.h"

namespace warpglass::timing {
namespace {

using exec::each_lane;
using exec::kWarpSize;
using exec::LaneMask;

constexpr unsigned kWordBytes = 4;
constexpr unsigned kMostBanks = 64;
constexpr unsigned kHalfWarp = 16;

LaneMask lanes_from(unsigned first, unsigned count) {
  return static_cast<LaneMask>(((uint64_t{1} << count) - 1) << first);
}

/// The most elements that one bank must deliver to the lanes of `group`.
unsigned busiest_bank(const Lanes& lanes, LaneMask group, unsigned banks, bool serialises) {
  const unsigned shift = std::countr_zero(std::max(std::bit_ceil(lanes.bytes), kWordBytes));
  const bool is_power_of_two = std::has_single_bit(banks);
  std::array<LaneMask, kMostBanks> users;
  uint64_t used_banks = 0;
  unsigned most = 1;
  for (const unsigned lane : each_lane(group)) {
    const uint64_t element = lanes.addresses[lane] >> shift;
    const unsigned bank = is_power_of_two ? element & (banks - 1) : element % banks;
    if ((used_banks >> bank & 1) == 0) {
      used_banks |= uint64_t{1} << bank;
      users[bank] = exec::lane_bit(lane);
      continue;
    }
    bool is_new = true;
    unsigned count = 1;
    for (const unsigned other : each_lane(users[bank])) {
      is_new &= serialises || lanes.addresses[other] >> shift != element;
      ++count;
    }
    if (!is_new) continue;
    users[bank] |= exec::lane_bit(lane);
    most = std::max(most, count);
  }
  return most;
}

/// Whether all 32 addresses, used or not, lie in a span of `bytes`, where no two words share a
/// bank.
bool fits_in(const Lanes& lanes, unsigned bytes) {
  // Measured from the first active lane, which is nearly always the lowest.
  const uint64_t first = lanes.addresses[exec::first_lane(lanes.mask)] & ~uint64_t{kWordBytes - 1};
  uint64_t offsets = 0;
  for (const uint64_t address : lanes.addresses) offsets |= address - first;
  return offsets < bytes && offsets + lanes.bytes <= bytes;
}

/// Serves the lanes in groups of `group_size`, each on its own.
BankPasses passes_over(const Lanes& lanes, unsigned banks, unsigned group_size, bool serialises) {
  const unsigned words = divide_rounding_up(lanes.bytes, kWordBytes);
  const unsigned wide_banks = std::max(banks / words, 1U);
  const unsigned passes_each = divide_rounding_up(words, banks);
  const bool is_dense = !serialises && ((wide_banks >= group_size && is_contiguous(lanes)) ||
                                        fits_in(lanes, banks * kWordBytes));
  BankPasses result;
  for (unsigned first = 0; first < kWarpSize; first += group_size) {
    const LaneMask group = lanes.mask & lanes_from(first, group_size);
    if (group == 0) continue;
    const unsigned passes = is_dense ? 1 : busiest_bank(lanes, group, wide_banks, serialises);
    result.passes += passes * passes_each;
    result.conflicts += (passes - 1) * passes_each;
  }
  return result;
}

/// Whether each lane reads what its neighbour at `distance` does, which halves a wide load.
bool pairs_share(const Lanes& lanes, unsigned distance) {
  for (const unsigned lane : each_lane(lanes.mask)) {
    const unsigned partner = lane ^ distance;
    if (exec::has_lane(lanes.mask, partner) && lanes.addresses[lane] != lanes.addresses[partner]) {
      return false;
    }
  }
  return true;
}

uint32_t words_of(uint64_t address, uint64_t bytes) {
  const unsigned first = address % kWindowBytes / kWordBytes;
  return lanes_from(first, divide_rounding_up(address % kWordBytes + bytes, kWordBytes));
}

Sectors sectors_of(uint32_t words) {
  return ((words & 0xff) != 0 ? 1 : 0) | ((words & 0xff00) != 0 ? 2 : 0) |
         ((words & 0xff0000) != 0 ? 4 : 0) | ((words >> 24) != 0 ? 8 : 0);
}

/// The most lines that want the same word of their windows, which is to say the same bank.
unsigned deepest_overlap(std::span<const LineAccess> lines) {
  // Element k has the banks that more than k lines want.
  std::array<uint32_t, kWarpSize + 1> wanted;
  unsigned depth = 0;
  for (const LineAccess& line : lines) {
    uint32_t carry = line.words;
    for (unsigned level = 0; carry != 0 && level < kWarpSize; ++level) {
      if (level == depth) wanted[depth++] = 0;
      carry &= std::exchange(wanted[level], wanted[level] | carry);
    }
  }
  return depth;
}

/// The tags are in banks too, each of which looks up one line a cycle.
unsigned tag_passes_of(std::span<const LineAccess> lines, unsigned banks, unsigned line_bytes) {
  if (lines.size() == 1 || banks == 1) return lines.size();
  std::array<uint8_t, kWarpSize> lookups{};
  uint8_t most = 0;
  for (const LineAccess& line : lines) {
    const uint32_t number = line.address >> std::countr_zero(line_bytes);
    const uint32_t rotation = scramble(number >> std::countr_zero(banks)) >> 16;
    most = std::max(most, ++lookups[(number + rotation) & (banks - 1)]);
  }
  return most;
}

void append_range(uint64_t address, uint64_t bytes, unsigned line_bytes, LineList& lines) {
  for (const uint64_t end = address + bytes; address < end;) {
    const uint64_t line = address & ~uint64_t{line_bytes - 1};
    const uint64_t next = std::min(line + line_bytes, end);
    const uint32_t words = words_of(address, next - address);
    lines.push_back({line, words, sectors_of(words)});
    address = next;
  }
}

/// The lines that a few passes over all the lanes find, and the lanes that are left.
struct FewLines {
  static constexpr unsigned kMost = 4;

  unsigned count = 0;
  LaneMask rest = 0;
  std::array<uint64_t, kMost> addresses;
  std::array<uint32_t, kMost> words;
};

void find_few_lines(const Lanes& lanes, unsigned line_bytes, uint32_t element, FewLines& found) {
  constexpr unsigned kLanesWorthAPass = 4;
  const uint64_t origin = lanes.addresses[exec::first_lane(lanes.mask)] & ~uint64_t{UINT32_MAX};
  alignas(64) exec::PerLane<uint32_t> lines;
  alignas(64) exec::PerLane<uint32_t> words;
  uint32_t strays = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const auto is_active = exec::movement::lane_flag<uint32_t>(lanes.mask, lane);
    const auto low = static_cast<uint32_t>(lanes.addresses[lane]);
    strays |= static_cast<uint32_t>((lanes.addresses[lane] ^ origin) >> 32) & is_active;
    lines[lane] = (low & ~(line_bytes - 1)) | ~is_active;
    words[lane] = element << low % kWindowBytes / kWordBytes;
  }
  found.rest = lanes.mask;
  while (strays == 0 && found.rest != 0 && found.count < FewLines::kMost) {
    const uint32_t line = lines[exec::first_lane(found.rest)];
    uint32_t own_words = 0;
    LaneMask own_lanes = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t is_own = lines[lane] == line ? UINT32_MAX : 0;
      own_words |= words[lane] & is_own;
      own_lanes |= exec::lanewise_detail::kLaneBits[lane] & is_own;
    }
    found.addresses[found.count] = origin | line;
    found.words[found.count++] = own_words;
    found.rest &= ~own_lanes;
    if (found.count == 2 && count_lanes(lanes.mask & ~found.rest) < 2 * kLanesWorthAPass) return;
  }
}

}  // namespace

bool is_contiguous(const Lanes& lanes) {
  if (lanes.mask != exec::kAllLanes) return false;
  if (lanes.stride) return *lanes.stride == lanes.bytes;
  uint64_t difference = 0;
  for (unsigned lane = 1; lane < kWarpSize; ++lane) {
    difference |= lanes.addresses[lane] - lanes.addresses[lane - 1] - lanes.bytes;
  }
  return difference == 0;
}

Coalescer::Coalescer(const gpu::Description& gpu)
    : gpu_(gpu),
      line_bytes_(
          std::min({gpu.l1.line, gpu.cluster_cache.line, gpu.l2.line, gpu.l3.line}).count()),
      l1_banks_(std::clamp<unsigned>(
          static_cast<unsigned>(gpu.l1.bytes_per_clock / gpu.shared.ports / kWordBytes), 1,
          kMostBanks)) {}

BankPasses Coalescer::shared_passes(const Lanes& lanes, bool serialises) const {
  const unsigned words = divide_rounding_up(lanes.bytes, kWordBytes);
  unsigned group_size = std::max(gpu_.shared.lanes_per_pass / std::bit_ceil(words), 1U);
  if (words > 1 && !serialises && (pairs_share(lanes, 1) || pairs_share(lanes, 2))) group_size *= 2;
  return passes_over(lanes, gpu_.shared.banks, group_size, serialises);
}

BankPasses Coalescer::shared_passes(std::vector<uint32_t>& words) const {
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  std::array<unsigned, kMostBanks> counts{};
  for (const uint32_t word : words) ++counts[word % gpu_.shared.banks];
  const unsigned passes = *std::ranges::max_element(counts);
  const unsigned fewest = divide_rounding_up(words.size(), gpu_.shared.banks);
  return {passes, passes - fewest};
}

unsigned Coalescer::l1_passes(const Lanes& lanes, std::span<const LineAccess> lines) const {
  const bool has_word_banks = lanes.bytes <= kWordBytes && l1_banks_ * kWordBytes == kWindowBytes;
  if (has_word_banks && lines.size() == 1) return 1;
  const unsigned tag_passes = tag_passes_of(lines, gpu_.path.tags_per_clock, line_bytes_);
  if (has_word_banks) return std::max(tag_passes, deepest_overlap(lines));
  const unsigned fitting = l1_banks_ * kWordBytes / std::max(lanes.bytes, kWordBytes);
  const unsigned group_size = std::bit_floor(std::clamp(fitting, 1U, kWarpSize));
  return std::max(tag_passes, passes_over(lanes, l1_banks_, group_size, false).passes);
}

void Coalescer::coalesce(const Lanes& lanes, LineList& lines) const {
  if (gpu_.path.strict_coalescing) return coalesce_strictly(lanes, lines);
  merge_lanes(lanes, line_bytes_, lines);
}

void Coalescer::add_range(uint64_t address, uint64_t bytes, LineList& lines) const {
  append_range(address, bytes, line_bytes_, lines);
}

void Coalescer::merge_lines(LineList& lines, size_t first) {
  std::ranges::sort(std::span(lines).subspan(first), {}, &LineAccess::address);
  size_t kept = first;
  for (size_t index = first + 1; index < lines.size(); ++index) {
    if (lines[index].address != lines[kept].address) lines[++kept] = lines[index];
    lines[kept].words |= lines[index].words;
    lines[kept].sectors |= lines[index].sectors;
  }
  lines.resize(kept + 1);
}

void Coalescer::merge_lanes(const Lanes& lanes, unsigned line_bytes, LineList& lines) {
  if (lanes.mask == exec::kAllLanes && lanes.stride == lanes.bytes)
    return append_range(lanes.addresses[0], uint64_t{lanes.bytes} * kWarpSize, line_bytes, lines);
  const uint32_t element = words_of(0, std::min(lanes.bytes, line_bytes));
  FewLines few;
  if (lanes.stride == 0U || (lanes.mask & (lanes.mask - 1)) == 0) {
    few.rest = lanes.mask & -lanes.mask;
  } else if (lanes.bytes > kWordBytes && is_contiguous(lanes)) {
    return append_range(lanes.addresses[0], uint64_t{lanes.bytes} * kWarpSize, line_bytes, lines);
  } else {
    static const auto find = exec::OnVectorPath<find_few_lines>::choose();
    find(lanes, line_bytes, element, few);
  }
  for (unsigned index = 0; index < few.count; ++index)
    lines.push_back({few.addresses[index], few.words[index], sectors_of(few.words[index])});

  const size_t first = lines.size();
  uint64_t seen = 0;  // A filter, so that most new lines need no search.
  for (LaneMask rest = few.rest; rest != 0;) {
    // Neighbouring lanes tend to share a line, so take a whole run of them at a time.
    const uint64_t line = lanes.addresses[exec::first_lane(rest)] & ~uint64_t{line_bytes - 1};
    uint32_t words = 0;
    for (; rest != 0 && lanes.addresses[exec::first_lane(rest)] - line < line_bytes;
         rest &= rest - 1) {
      words |= element << lanes.addresses[exec::first_lane(rest)] % kWindowBytes / kWordBytes;
    }
    const uint64_t mark = uint64_t{1} << (line * 0x9e3779b97f4a7c15 >> 58);
    auto entry = (seen & mark) != 0 ? lines.begin() + first : lines.end();
    seen |= mark;
    while (entry != lines.end() && entry->address != line) ++entry;
    if (entry == lines.end()) {
      lines.push_back({line, words});
    } else {
      entry->words |= words;
    }
  }
  for (LineAccess& line : std::span(lines).subspan(first)) line.sectors = sectors_of(line.words);
}

/// A half-warp is one transaction if lane k touches element k of an aligned run, else one a lane.
void Coalescer::coalesce_strictly(const Lanes& lanes, LineList& lines) const {
  for (unsigned first = 0; first < kWarpSize; first += kHalfWarp) {
    const LaneMask half = lanes.mask & lanes_from(first, kHalfWarp);
    if (half == 0) continue;
    const auto start_by = [&](unsigned lane) {
      return lanes.addresses[lane] - uint64_t{lane - first} * lanes.bytes;
    };
    const uint64_t start = start_by(exec::first_lane(half));
    bool in_order = lanes.bytes >= kWordBytes && start % (kHalfWarp * lanes.bytes) == 0;
    for (const unsigned lane : each_lane(half)) in_order &= start_by(lane) == start;
    if (in_order) {
      append_range(start, kHalfWarp * lanes.bytes, line_bytes_, lines);
      continue;
    }
    for (const unsigned lane : each_lane(half)) {
      append_range(lanes.addresses[lane], lanes.bytes, line_bytes_, lines);
    }
  }
}

void Coalescer::count_repeats(const Lanes& lanes, std::span<LineAccess> lines) const {
  if (lines.size() >= static_cast<size_t>(std::popcount(lanes.mask))) return;
  for (LineAccess& line : lines) {
    std::array<uint8_t, kWindowBytes / kWordBytes> hits{};
    std::array<uint8_t, kWindowBytes / kSectorBytes> passes{};
    for (const unsigned lane : each_lane(lanes.mask)) {
      if (lanes.addresses[lane] - line.address >= line_bytes_) continue;
      const unsigned offset = lanes.addresses[lane] % kWindowBytes;
      uint8_t& most = passes[offset / kSectorBytes];
      most = std::max(most, ++hits[offset / kWordBytes]);
    }
    for (const uint8_t count : passes) line.repeats += std::max(count - 1, 0);
    line.most_repeats = std::ranges::max(passes) - 1;
  }
}

}  // namespace warpglass::timing
