#include "listing/traces.h"

#include <algorithm>

#include "listing/listing.h"
#include "lower/spans.h"

namespace warpglass::listing {
namespace {

constexpr size_t kNowhere = SIZE_MAX;
/// A slow path's own code, around its call, is no longer than this.
constexpr size_t kLongestSlowPath = 16;
constexpr size_t kLongestSubroutine = 400;

class TraceFinder {
 public:
  TraceFinder(const Text& text, const Lines& lines)
      : text_(text),
        code_(text.instructions),
        lines_(lines),
        ways_(code_.size()),
        entries_(code_.size()) {}

  std::vector<Trace> find() {
    follow_usual_paths();
    std::vector<Trace> traces;
    std::vector<size_t> trace_at(code_.size(), kNowhere);
    std::vector<size_t> ends;
    for (size_t first = 0; first < code_.size(); ++first) {
      if (entries_[first] == 0 || trace_at[first] != kNowhere) continue;
      Trace& trace = traces.emplace_back();
      for (size_t index = first; index != kNowhere; index = continuation_of(index, trace_at)) {
        trace_at[index] = traces.size() - 1;
        add_step(trace, index);
        ends.resize(traces.size());
        ends.back() = index;
      }
    }
    std::vector<size_t> latches(traces.size(), kNowhere);
    for (size_t id = 0; id < traces.size(); ++id) {
      const Ways& ways = ways_[ends[id]];
      if (ways.onward != kNowhere) traces[id].next = trace_at[ways.onward];
      if (ways.decides)
        traces[id].decision = decision_of(code_[ends[id]], traces[id].steps.back().site);
      if (ways.taken != kNowhere && trace_at[ways.taken] <= id) latches[trace_at[ways.taken]] = id;
    }
    for (size_t header = 0; header < traces.size(); ++header) {
      for (size_t id = header; latches[header] != kNowhere && id <= latches[header]; ++id)
        ++traces[id].loop_depth;
    }
    return traces;
  }

  /// After `find`.
  std::map<std::string, SlowPath> find_slow_paths() const {
    std::map<std::string, SlowPath> paths;
    for (size_t index = 0; index < code_.size(); ++index) {
      const Instruction& call = code_[index];
      const std::optional<SiteId> site = lines_.site_of(call);
      if (!calls_subroutine(call) || entries_[index] != 0 || !site) continue;
      const ptx::Instruction& original = lines_[*site];
      if (!is_among(original.opcode(), ptx::Opcode::Div, ptx::Opcode::Rcp, ptx::Opcode::Sqrt) ||
          !is_among(original.type(), ptx::Type::F32, ptx::Type::F64))
        continue;
      SlowPath& path = paths[call.target];
      path.callers.push_back(*site);
      if (path.steps.empty()) add_subroutine(path.steps, call, *site, way_out_of(target_of(call)));
    }
    return paths;
  }

 private:
  struct Ways {
    size_t onward = kNowhere;
    size_t taken = kNowhere;
    bool decides = false;  ///< As a branch of the PTX does.
    bool skips = false;
  };

  size_t target_of(const Instruction& instruction) const {
    const auto label = text_.labels.find(instruction.target);
    return label == text_.labels.end() || label->second >= code_.size() ? kNowhere : label->second;
  }

  bool calls_subroutine(const Instruction& instruction) const {
    return instruction.opcode() == "CALL" && is_internal(instruction.target);
  }

  template <class Matches>
  bool starts_with_one(size_t first, size_t end, Matches matches) const {
    for (size_t index = first; index < std::min({end, first + kLongestSlowPath, code_.size()});
         ++index) {
      if (matches(code_[index])) return true;
      if (is_jump(code_[index])) break;
    }
    return false;
  }

  /// Whether the assembler makes branches of its own in carrying out that line.
  bool has_own_flow(const Instruction& branch) const {
    const std::optional<SiteId> site = lines_.site_of(branch);
    if (!site || lines_.jump_of(branch)) return false;
    const ptx::Effects& effects = lines_[*site].effects();
    return effects.arithmetic.is_slow ||
           is_among(effects.kind, ptx::Class::Atomic, ptx::Class::Exchange, ptx::Class::Copy,
                    ptx::Class::ClusterBarrier, ptx::Class::Mbarrier);
  }

  Ways ways_of(size_t index) const {
    const Instruction& instruction = code_[index];
    const size_t onward = index + 1 < code_.size() ? index + 1 : kNowhere;
    if (!is_jump(instruction)) return {onward};
    const size_t target = instruction.opcode() == "BRA" ? target_of(instruction) : kNowhere;
    if (instruction.has("DIV")) return {onward};
    if (instruction.has("CONV")) return {.taken = target, .skips = true};
    if (!is_conditional(instruction)) return {.taken = target, .skips = has_own_flow(instruction)};
    if (target != kNowhere && target > index) {
      const auto calls = [&](const Instruction& each) {
        return calls_subroutine(each) && each.ptx_line == instruction.ptx_line;
      };
      if (!lines_.jump_of(instruction) && starts_with_one(onward, target, calls))
        return {.taken = target, .skips = true};
      // A wait that fails is tried again out of line, and timing knows nothing of failures.
      const auto retries = [](const Instruction& each) { return each.has("TRYWAIT"); };
      if (is_after_last_exit(target) && starts_with_one(target, kNowhere, retries)) return {onward};
    }
    return has_own_flow(instruction) ? Ways{onward} : Ways{onward, target, true};
  }

  bool is_after_last_exit(size_t index) const {
    return std::none_of(code_.begin() + static_cast<ptrdiff_t>(index), code_.end(),
                        [](const Instruction& each) { return each.opcode() == "EXIT"; });
  }

  void follow_usual_paths() {
    std::vector<size_t> pending = text_.entries;
    for (const size_t entry : pending) entries_.at(entry) = 2;
    while (!pending.empty()) {
      const size_t index = pending.back();
      pending.pop_back();
      if (is_among(code_[index].opcode(), std::string_view("BRX"), std::string_view("JMX")))
        fail<Unaligned>("PTX line {} jumps through a table", code_[index].ptx_line);
      ways_[index] = ways_of(index);
      for (const size_t next : {ways_[index].onward, ways_[index].taken}) {
        if (next != kNowhere && entries_[next]++ == 0) pending.push_back(next);
      }
    }
  }

  bool ends_block(const Instruction& instruction) const {
    const std::optional<SiteId> site = lines_.counterpart_of(instruction);
    return (site && lower::ends_machine_block(lines_[*site])) ||
           (instruction.opcode() == "CALL" && !calls_subroutine(instruction));
  }

  bool starts_block(const Instruction& instruction) const {
    const std::optional<SiteId> site = instruction.opcode() == "CS2R"
                                           ? lines_.site_of(instruction)
                                           : lines_.counterpart_of(instruction);
    return site && lower::starts_machine_block(lines_[*site]);
  }

  size_t continuation_of(size_t index, const std::vector<size_t>& trace_at) const {
    const Ways& ways = ways_[index];
    const size_t next = ways.skips ? ways.taken : ways.onward;
    if (ways.decides || next == kNowhere || entries_[next] != 1 || trace_at[next] != kNowhere)
      return kNowhere;
    return ends_block(code_[index]) || starts_block(code_[next]) ? kNowhere : next;
  }

  void add_step(Trace& trace, size_t index) {
    const Instruction& instruction = code_[index];
    site_ = lines_.site_of(instruction).value_or(site_);
    trace.steps.push_back(
        {&instruction, site_, lines_.counterpart_of(instruction), ways_[index].skips});
    if (calls_subroutine(instruction)) add_subroutine(trace.steps, instruction, site_, kNowhere);
  }

  /// Of its conditional branches, only the one at `taken` is.
  void add_subroutine(std::vector<Step>& steps, const Instruction& call, SiteId site,
                      size_t taken) const {
    size_t at = target_of(call);
    for (size_t count = 0; at < code_.size() && count < kLongestSubroutine; ++count) {
      const Instruction& inner = code_[at];
      const bool jumps = is_jump(inner) && (!is_conditional(inner) || at == taken);
      steps.push_back({&inner, site, std::nullopt, jumps});
      at = !jumps ? at + 1 : inner.opcode() == "BRA" ? target_of(inner) : kNowhere;
    }
  }

  /// The last branch by which a subroutine passes over its arithmetic, as it does for a zero.
  size_t way_out_of(size_t first) const {
    size_t arithmetic = first;
    while (arithmetic < code_.size() && code_[arithmetic].opcode() != "MUFU") ++arithmetic;
    for (size_t at = std::min(arithmetic, code_.size()); at-- > first;) {
      if (code_[at].opcode() == "BRA" && target_of(code_[at]) > arithmetic) return at;
    }
    return kNowhere;
  }

  /// The conditional jump that ends the basic block of that line.
  std::optional<SiteId> decision_of(const Instruction& jump, SiteId near) const {
    SiteId site = lines_.jump_of(jump).value_or(near);
    // The line may be that of the unconditional branch which follows it.
    if (site > 0 && lines_[site].ends_block() && !lines_[site].is_guarded() &&
        lines_[site - 1].ends_block() && lines_[site - 1].is_guarded())
      return site - 1;
    while (!lines_[site].ends_block()) ++site;
    return lines_[site].is_guarded() ? std::optional(site) : std::nullopt;
  }

  const Text& text_;
  const std::vector<Instruction>& code_;
  const Lines& lines_;
  std::vector<Ways> ways_;
  std::vector<unsigned> entries_;  ///< How many usual ways lead to each instruction.
  SiteId site_ = 0;
};

}  // namespace

Paths find_paths(const Text& text, const Lines& lines) {
  if (text.instructions.empty() || text.entries.empty()) fail<Unaligned>("the listing is empty");
  TraceFinder finder(text, lines);
  return {finder.find(), finder.find_slow_paths()};
}

}  // namespace warpglass::listing
