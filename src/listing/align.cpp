// The assembler predicates arms, moves arithmetic across branches, and copies and unrolls loops.
// So a trace goes to the span of its accesses and its decision, which seldom move; and of the
// copies of a span that this finds, the one in the deepest loop is timed.

#include "listing/align.h"

#include <algorithm>
#include <set>

#include "lower/spans.h"

namespace warpglass::listing {
namespace {

/// Keeps a block's footprints within 16 bits, even when it is unrolled.
constexpr uint32_t kLongestSpan = 8192;
constexpr unsigned kMostCopies = 64;

/// One copy of a span's code.
struct Copy {
  std::vector<Step> steps;
  std::set<SiteId> sites;
  std::set<SiteId> anchors;
  unsigned loop_depth = 0;
  unsigned iterations = 1;
  std::optional<size_t> next_trace;
  std::optional<size_t> next_span;
};

unsigned depth_of(const ptx::FlowGraph& graph, ptx::BlockId block) {
  unsigned depth = 0;
  for (uint32_t loop = graph.blocks[block].loop; loop != ptx::kNone;
       loop = graph.loops[loop].parent)
    ++depth;
  return depth;
}

/// Whether the assembler makes at most one instruction of each kind of it.
bool is_simple(const ptx::Instruction& instruction) {
  const ptx::Effects& effects = instruction.effects();
  if (effects.matrix || effects.arithmetic.is_slow || instruction.ends_block()) return false;
  if (effects.kind != ptx::Class::Compute)
    return instruction.space() != ptx::Space::Param && instruction.mnemonic->vector_size == 1;
  return ptx::family_of(instruction.opcode()) != ptx::Family::Move &&
         (ptx::bits_of(instruction.type()) == 32 || ptx::is_float(instruction.type()));
}

/// Constants are loaded wherever there is time, and a wait may be put off.
bool is_anchor(const Step& step) {
  return step.counterpart && opcode_of(*step.instruction).action != machine::Action::ConstantLoad;
}

class Aligner {
 public:
  Aligner(const exec::Kernel& kernel, const Lines& lines, const std::vector<Trace>& traces)
      : lines_(lines), traces_(traces), span_of_(lines.size()), first_spans_(traces.size()) {
    for (const Trace& trace : traces) {
      if (trace.decision) decisions_.insert(*trace.decision);
    }
    SiteId first = 0;
    for (const exec::Routine& routine : kernel.routines()) {
      cut(routine, first);
      first += routine.ops.size();
    }
    copies_.resize(spans_.size());
  }

  std::vector<Span> align() {
    for (size_t id = 0; id < traces_.size(); ++id) deal(id);
    std::vector<std::vector<Step>> preambles(spans_.size());
    for (size_t id = 0; id < spans_.size(); ++id) choose(id, preambles);
    for (size_t id = 0; id < spans_.size(); ++id)
      spans_[id].once.insert(spans_[id].once.end(), preambles[id].begin(), preambles[id].end());
    return std::move(spans_);
  }

 private:
  void cut(const exec::Routine& routine, SiteId first) {
    const ptx::FlowGraph& graph = routine.graph;
    for (uint32_t position = 0; position < routine.ops.size(); ++position) {
      const SiteId site = first + position;
      const ptx::BlockId id = graph.block_of[position];
      const auto is_within = [&](ptx::BlockId from) {
        return from < id && first + graph.blocks[from].end > spans_.back().begin;
      };
      const auto ends_loop = [&](ptx::BlockId from) {
        return std::ranges::any_of(graph.blocks[from].successors,
                                   [&](ptx::BlockId next) { return next <= from; });
      };
      const bool starts =
          position == 0 || decisions_.contains(site - 1) ||
          lower::ends_machine_block(lines_[site - 1]) ||
          lower::starts_machine_block(lines_[site]) || site - spans_.back().begin >= kLongestSpan ||
          (position == graph.blocks[id].begin &&
           (ends_loop(id - 1) || !std::ranges::all_of(graph.blocks[id].predecessors, is_within)));
      if (starts) spans_.push_back({.begin = site, .loop_depth = depth_of(graph, id)});
      Span& span = spans_.back();
      span.end = site + 1;
      const exec::Op& op = routine.ops[position];
      span.is_loop = op.flow == exec::Flow::Branch && site + op.offset == span.begin;
      span_of_[site] = spans_.size() - 1;
    }
  }

  /// For a trace of arithmetic alone. What has been hoisted from a loop goes before it.
  size_t most_named_span(const Trace& trace) const {
    std::map<size_t, unsigned> votes;
    for (const Step& step : trace.steps) ++votes[span_of_[step.site]];
    return outside_loops(
        std::ranges::max_element(votes, {}, &std::pair<const size_t, unsigned>::second)->first,
        trace.loop_depth);
  }

  size_t outside_loops(size_t span, unsigned depth) const {
    while (span > 0 && spans_[span].loop_depth > depth) --span;
    return span;
  }

  void deal(size_t id) {
    const Trace& trace = traces_[id];
    std::vector<size_t> homes;
    for (const Step& step : trace.steps) {
      if (is_anchor(step) && std::ranges::count(homes, span_of_[*step.counterpart]) == 0)
        homes.push_back(span_of_[*step.counterpart]);
    }
    if (trace.decision && std::ranges::count(homes, span_of_[*trace.decision]) == 0)
      homes.push_back(span_of_[*trace.decision]);
    if (homes.empty()) homes.push_back(most_named_span(trace));
    // What surrounds a loop that has been unrolled away is not a part of it.
    const size_t around = outside_loops(homes.front(), trace.loop_depth);
    if (std::ranges::count(homes, around) == 0 &&
        std::ranges::any_of(trace.steps,
                            [&](const Step& step) { return span_of_[step.site] == around; }))
      homes.insert(homes.begin(), around);

    std::vector<Copy> parts(homes.size(), {.loop_depth = trace.loop_depth});
    size_t part = 0;
    for (const Step& step : trace.steps) {
      const bool decides = trace.decision && &step == &trace.steps.back();
      const SiteId site = decides ? *trace.decision : step.counterpart.value_or(step.site);
      const auto home = std::ranges::find(homes, span_of_[site]);
      if (home != homes.end()) {
        part = home - homes.begin();
        parts[part].sites.insert(site);
      }
      parts[part].steps.push_back(step);
      if (decides || is_anchor(step)) parts[part].anchors.insert(site);
    }
    first_spans_[id] = std::ranges::min(homes);
    for (part = 0; part < parts.size(); ++part) {
      std::optional<size_t>& next = parts[part].next_span;
      for (const size_t later : homes) {
        if (later > homes[part] && later < next.value_or(SIZE_MAX)) next = later;
      }
      parts[part].next_trace = trace.next;
      add_part(copies_[homes[part]], std::move(parts[part]));
    }
  }

  /// It goes on from the last copy, unless it does again what that has done.
  static void add_part(std::vector<Copy>& copies, Copy part) {
    const auto shared = [&](std::set<SiteId> Copy::* set) {
      return static_cast<size_t>(std::ranges::count_if(
          part.*set, [&](SiteId site) { return (copies.back().*set).contains(site); }));
    };
    if (copies.empty() || copies.back().loop_depth != part.loop_depth ||
        shared(&Copy::anchors) != 0 ||
        (part.sites.size() > 2 && 2 * shared(&Copy::sites) > part.sites.size()))
      return copies.push_back(std::move(part));
    Copy& last = copies.back();
    last.steps.insert(last.steps.end(), part.steps.begin(), part.steps.end());
    last.sites.merge(part.sites);
    last.anchors.merge(part.anchors);
    last.next_trace = part.next_trace;
    last.next_span = part.next_span;
  }

  using Kind = std::pair<SiteId, std::string_view>;
  static Kind kind_of(const Step& step) { return {step.site, step.instruction->name}; }

  static std::map<Kind, unsigned> count_kinds(const std::vector<Step>& steps) {
    std::map<Kind, unsigned> counts;
    for (const Step& step : steps) ++counts[kind_of(step)];
    return counts;
  }

  /// How often most of its simple instructions occur.
  unsigned iterations_of(const Copy& copy, size_t span) const {
    std::map<SiteId, unsigned> most;
    for (const auto& [kind, count] : count_kinds(copy.steps)) {
      if (span_of_[kind.first] == span && is_simple(lines_[kind.first]))
        most[kind.first] = std::max(most[kind.first], count);
    }
    std::map<unsigned, unsigned> weights{{1, 0}};
    for (const auto& [site, count] : most) weights[count] += count;
    return std::ranges::max_element(weights, {}, &std::pair<const unsigned, unsigned>::second)
        ->first;
  }

  /// The first iterations' share of each kind of instruction.
  static std::vector<Step> thinned(const Copy& copy, unsigned iterations) {
    std::map<Kind, unsigned> counts = count_kinds(copy.steps);
    for (auto& [kind, count] : counts)
      count = divide_rounding_up(count * iterations, copy.iterations);
    std::vector<Step> steps;
    for (const Step& step : copy.steps) {
      unsigned& left = counts[kind_of(step)];
      if (left == 0) continue;
      --left;
      steps.push_back(step);
    }
    return steps;
  }

  void choose(size_t id, std::vector<std::vector<Step>>& preambles) {
    Span& span = spans_[id];
    std::vector<Copy>& copies = copies_[id];
    if (copies.empty()) return;
    size_t fullest = 0;
    for (Copy& copy : copies) {
      fullest = std::max(fullest, copy.sites.size());
      if (span.loop_depth > 0) copy.iterations = iterations_of(copy, id);
    }
    const auto rank = [&](const Copy& copy) {
      return std::tuple(2 * copy.sites.size() >= fullest, copy.loop_depth, copy.iterations,
                        copy.anchors.size());
    };
    const auto main = std::ranges::max_element(copies, {}, rank);
    const Copy* single = nullptr;
    for (auto copy = copies.begin(); copy != copies.end(); ++copy) {
      const bool is_whole = std::get<0>(rank(*copy));
      if (is_whole && copy->iterations == 1 && (single == nullptr || rank(*copy) > rank(*single)))
        single = &*copy;
      // These prepare the loop, and choose among its copies.
      if (!is_whole && copy < main && copy->loop_depth < main->loop_depth && id > 0) {
        std::ranges::copy_if(copy->steps,
                             std::back_inserter(preambles[outside_loops(id, copy->loop_depth)]),
                             [](const Step& step) { return !step.counterpart; });
      }
    }
    if (span.is_loop && main->iterations > 1) {
      span.copies = std::min(main->iterations, kMostCopies);
      span.unrolled = thinned(*main, span.copies);
    }
    span.once = single != nullptr && (span.copies > 1 || main->iterations == 1) ? single->steps
                                                                                : thinned(*main, 1);
    span.next = main->next_span;
    if (!span.next && main->next_trace) span.next = first_spans_[*main->next_trace];
  }

  const Lines& lines_;
  const std::vector<Trace>& traces_;
  std::set<SiteId> decisions_;
  std::vector<Span> spans_;
  std::vector<size_t> span_of_;            ///< For each site.
  std::vector<size_t> first_spans_;        ///< For each trace.
  std::vector<std::vector<Copy>> copies_;  ///< For each span.
};

}  // namespace

std::vector<Span> align(const exec::Kernel& kernel, const Lines& lines,
                        const std::vector<Trace>& traces) {
  return Aligner(kernel, lines, traces).align();
}

}  // namespace warpglass::listing
