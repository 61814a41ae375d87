#include "tests/check/random_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <random>

namespace warpglass::check::testing {
namespace {

constexpr unsigned kMostSteps = 60;

class Generator {
 public:
  Generator(unsigned seed, RandomProgram& program) : random_(seed), program_(program) {}

  void run() {
    program_.cluster_blocks = pick({1U, 1U, 2U});
    program_.blocks = program_.cluster_blocks == 2 ? 4 : pick({1U, 2U, 3U, 4U});
    has_narrow_scopes_ = below(3) != 0;
    shared_share_ = below(4);
    for (const size_t wanted = 4 + below(30); program_.steps.size() < wanted;) {
      const unsigned choice = below(10);
      if (choice < 2) {
        hand_over();
      } else if (choice < 4) {
        add(barrier());
      } else if (choice < 5) {
        add(by_someone(fence()));
      } else {
        add(by_someone(below(3) == 0 ? flag_access() : data_access(below(4) == 0)));
      }
    }
  }

 private:
  unsigned below(unsigned end) { return random_() % end; }
  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }
  void add(const Step& step) {
    if (program_.steps.size() < kMostSteps) program_.steps.push_back(step);
  }

  unsigned scope() { return has_narrow_scopes_ ? pick({0U, 1U, 2U, 2U, 3U}) : pick({2U, 3U}); }
  Memory memory() { return below(4) < shared_share_ ? Memory::Shared : Memory::Global; }

  static Step by(Step step, const Step& actor) {
    step.blocks = actor.blocks;
    step.warps = actor.warps;
    step.lanes = actor.lanes;
    return step;
  }
  Step by_someone(Step step) {
    step.blocks = below(6) == 0 ? ~0U : 1U << below(program_.blocks);
    step.warps = below(8) == 0 ? ~0U : 1U << below(RandomProgram::kWarps);
    const bool are_many = step.blocks == ~0U || step.warps == ~0U;
    step.lanes =
        are_many ? pick({1U, 1U, 2U, 3U}) : pick({1U, 1U, 1U, 2U, 4U, 3U, 0x10fU, 0xff00U, ~0U});
    return step;
  }

  Step data_access(bool writes) {
    Step step{.action = writes ? Action::Store : Action::Load, .memory = memory()};
    step.bytes = pick({2U, 4U, 4U, 4U, 8U});
    step.offset = pick({0U, 4U, 8U, 12U, 122U, 128U, 400U}) / step.bytes * step.bytes;
    // Lanes that store to one place are a race by themselves, which would make for dull programs.
    step.stride = step.bytes * (writes ? pick({1U, 1U, 2U, 3U}) : pick({0U, 0U, 1U, 2U, 3U}));
    return step;
  }

  Step flag_access() {
    return flag_access(pick({Action::Load, Action::Store, Action::Atomic, Action::Reduction}));
  }
  Step flag_access(Action action) {
    using enum Ordering;
    Step step{.action = action, .scope = scope(), .memory = memory()};
    step.offset = pick({400U, 400U, 404U, 8U});
    step.stride = pick({0U, 0U, 0U, 4U});
    step.ordering = action == Action::Load     ? pick({Relaxed, Acquire, Acquire})
                    : action == Action::Store  ? pick({Relaxed, Release, Release})
                    : action == Action::Atomic ? pick({Unstated, Relaxed, Acquire, Release, Both})
                                               : pick({Unstated, Relaxed, Release});
    return step;
  }

  Step fence() {
    using enum Ordering;
    return {.action = Action::Fence,
            .ordering = pick({Both, Both, Both, Acquire, Release}),
            .scope = scope()};
  }

  Step barrier() {
    Step step{.action = pick({Action::Shuffle, Action::WarpBarrier, Action::WarpBarrier,
                              Action::BlockBarrier, Action::NamedBarrier, Action::ClusterBarrier})};
    if (step.action == Action::WarpBarrier) step.lanes = pick({~0U, 3U, 6U, 0xffffU});
    if (step.action == Action::NamedBarrier && ++named_barriers_ < 16) {
      step.warps = pick({3U, 5U, 6U});
      step.arriving_warps = pick({0U, step.warps & -step.warps, step.warps & (step.warps - 1)});
      step.offset = named_barriers_;
    } else if (step.action == Action::NamedBarrier) {
      step.action = Action::BlockBarrier;
    }
    return step;
  }

  /// Data, a flag and the same data again, with each link that they need present most of the time.
  void hand_over() {
    Step sender = by_someone({});
    Step receiver = by_someone({});
    if (std::pair(sender.blocks, sender.warps) > std::pair(receiver.blocks, receiver.warps))
      std::swap(sender, receiver);
    const auto maybe_meet = [&](Step& actor) {
      if (below(4) != 0) return;
      add(barrier());
      actor.lanes = pick({1U, 2U});
      if (below(2) == 0) actor.warps = 1U << below(RandomProgram::kWarps);
    };
    Step data = data_access(below(3) != 0);
    add(by(data, sender));
    maybe_meet(sender);
    const Step post = flag_access(pick({Action::Store, Action::Atomic, Action::Reduction}));
    if (below(2) == 0) add(by(fence(), sender));
    maybe_meet(sender);
    add(by(post, sender));
    const auto at_flag = [&](Step step) {
      step.memory = post.memory;
      step.offset = post.offset / step.bytes * step.bytes;
      return step;
    };
    if (below(4) == 0) add(by_someone(at_flag(flag_access())));
    add(by(at_flag(flag_access(pick({Action::Load, Action::Atomic}))), receiver));
    maybe_meet(receiver);
    if (below(2) == 0) add(by(fence(), receiver));
    maybe_meet(receiver);
    if (below(4) == 0) data = at_flag(data_access(true));
    data.action = data.stride != 0 && below(2) == 0 ? Action::Store : Action::Load;
    add(by(data, receiver));
  }

  std::mt19937 random_;
  RandomProgram& program_;
  bool has_narrow_scopes_ = false;
  unsigned shared_share_ = 0;
  unsigned named_barriers_ = 0;
};

std::string qualifiers_of(const Step& step) {
  constexpr std::array kOrderings = {"", "", ".relaxed", ".acquire", ".release", ".acq_rel"};
  constexpr std::array kScopes = {".cta", ".cluster", ".gpu", ".sys"};
  return fmt::format("{}{}", kOrderings[static_cast<size_t>(step.ordering)],
                     step.is_strong() ? kScopes[step.scope] : "");
}

/// Every two bytes that are stored are those of no other thread or step, so that no race is excused
/// for storing the same value. What is read is used.
std::string access_of(const Step& step, size_t number) {
  const bool is_shared = step.memory == Memory::Shared;
  const std::string form = qualifiers_of(step) + (is_shared ? ".shared" : ".global");
  const std::string value = step.bytes == 2 ? "%h1" : step.bytes == 4 ? "%r4" : "%rd4";
  const unsigned bits = 8 * step.bytes;
  std::string text = fmt::format(
      "mad.wide.u32 %rd1, %r1, {}, {}; mad.lo.u32 %r4, %r0, 64, {}; cvt.u16.u32 %h1, %r4;"
      "mov.b32 %r4, {{%h1, %h1}}; mov.b64 %rd4, {{%r4, %r4}}; @%p1 ",
      step.stride, is_shared ? "%rd2" : "%data", number + 1);
  const std::string address = fmt::format("[%rd1+{}]", step.offset);
  switch (step.action) {
    case Action::Store: return text + fmt::format("st{}.b{} {}, {};", form, bits, address, value);
    case Action::Reduction:
      return text + fmt::format("red{}.add.u32 {}, 0x80008000;", form, address);
    case Action::Atomic:
      text += fmt::format("atom{}.add.u32 %r4, {}, 0x80008000;", form, address);
      break;
    default: text += fmt::format("ld{}.b{} {}, {};", form, bits, value, address);
  }
  return text + "add.u32 %r5, %r5, %r4;";
}

std::string instruction_of(const Step& step, size_t number) {
  switch (step.action) {
    case Action::Fence: return fmt::format("@%p1 fence{};", qualifiers_of(step));
    case Action::Shuffle: return "shfl.sync.bfly.b32 %r6, %r1, 1, 31, -1;";
    case Action::WarpBarrier: return fmt::format("@%p1 bar.warp.sync {:#x};", step.lanes);
    case Action::BlockBarrier: return "bar.sync 0;";
    case Action::ClusterBarrier: return "barrier.cluster.arrive; barrier.cluster.wait;";
    case Action::NamedBarrier:
      return fmt::format(
          "and.b32 %r6, %r11, {0}; setp.ne.and.u32 %p2, %r6, 0, %p1; setp.eq.and.u32 %p3, %r6, 0, "
          "%p1;"
          "@%p2 bar.arrive {1}, 64; @%p3 bar.sync {1}, 64;",
          step.arriving_warps, step.offset);
    default: return access_of(step, number);
  }
}

}  // namespace

RandomProgram::RandomProgram(unsigned seed) { Generator(seed, *this).run(); }

std::string RandomProgram::ptx() const {
  std::string text = R"(
      .shared .align 128 .b8 tile[2048]; mov.u64 %rd2, tile; mov.u32 %r5, 0;
      mov.u32 %r1, %laneid; shr.u32 %r2, %tid_x, 5;
      shl.b32 %r10, 1, %block; shl.b32 %r11, 1, %r2; shl.b32 %r12, 1, %r1;)";
  for (size_t number = 0; number < steps.size(); ++number) {
    const Step& step = steps[number];
    text += fmt::format(
        "\n.loc 1 {} 1\nand.b32 %r6, %r10, {:#x}; setp.ne.u32 %p1, %r6, 0;"
        "and.b32 %r6, %r11, {:#x}; setp.ne.and.u32 %p1, %r6, 0, %p1;"
        "and.b32 %r6, %r12, {:#x}; setp.ne.and.u32 %p1, %r6, 0, %p1; {}",
        number + 1, step.blocks, step.warps, step.lanes, instruction_of(step, number));
  }
  return text + "\nret;";
}

}  // namespace warpglass::check::testing
