// Holds blocks that are checked side by side to what checking them in order gives.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "check/checker.h"
#include "check/code/kernel_facts.h"
#include "tests/exec/harness.h"

namespace warpglass::check::testing {
namespace {

constexpr unsigned kThreads = 64;
constexpr unsigned kMostBlocks = 40;
/// The buffer starts with a table that all read, and sums that all add to.
constexpr unsigned kSums = 1200;
constexpr unsigned kFirstRegion = 1280;
/// No multiple of a line, so that neighbours share one.
constexpr unsigned kRegionBytes = kThreads * 16 + 16;
constexpr unsigned kBufferBytes = kFirstRegion + (kMostBlocks + 1) * kRegionBytes;

/// A kernel whose blocks mostly keep to regions of their own. Every load feeds every later store.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  std::string ptx() {
    std::string text =
        fmt::format("mad.wide.u32 %rd2, %block, {}, %data; add.u64 %rd2, %rd2, {}; mov.u32 %r5, 0;",
                    kRegionBytes, kFirstRegion);
    form_ = below(kForms.size());
    for (unsigned line = 1, end = 2 + below(10); line <= end; ++line)
      text += fmt::format("\n.loc 1 {} 1\n{}", line, step());
    return text + "\nret;";
  }

 private:
  struct Form {
    const char* type;
    const char* value;
    unsigned bytes;
  };
  static constexpr std::array kForms = {Form{"s8", "%r4", 1},
                                        Form{"u16", "%r4", 2},
                                        Form{"u32", "%r4", 4},
                                        Form{"u64", "%rd4", 8},
                                        Form{"v2.u32", "{%r4, %r6}", 8},
                                        Form{"v4.u32", "{%r6, %r7, %r4, %r8}", 16}};

  unsigned below(size_t end) { return random_() % end; }

  std::string access(bool writes, const std::string& base, unsigned stride, unsigned offset) const {
    const Form& form = kForms[form_];
    const std::string text = fmt::format(
        "mad.wide.u32 %rd1, %r1, {}, {}; mad.lo.u32 %r4, %r5, 31, %r0; add.u32 %r6, %r4, 1;"
        "add.u32 %r7, %r4, 2; add.u32 %r8, %r4, 3; mov.b64 %rd4, {{%r4, %r6}}; @%p1 ",
        stride, base);
    if (writes)
      return text + fmt::format("st.global.{} [%rd1+{}], {};", form.type, offset, form.value);
    return text + fmt::format(
                      "ld.global.{} {}, [%rd1+{}]; mov.b64 {{%r9, %r10}}, %rd4; add.u32 %r9, %r9, "
                      "%r4; add.u32 %r9, %r9, %r6; mad.lo.u32 %r5, %r9, 7, %r10;",
                      form.type, form.value, offset);
  }

  std::string step() {
    if (below(8) == 0) form_ = below(kForms.size());
    const unsigned bytes = kForms[form_].bytes;
    const unsigned stride = form_ % 2 == 0 ? bytes : 16;
    const std::string own = "mov.u32 %r1, %tid_x;";
    const std::string all = fmt::format("setp.lt.u32 %p1, %tid_x, {};", below(3) == 0 ? 41 : 64);
    switch (below(12)) {
      case 0:
      case 1: return "bar.sync 0;";
      case 2: return own + all + access(false, "%data", below(2) * bytes, below(4) * 16);
      case 3:
        return fmt::format(
            "cvt.rn.f32.u32 %f1, %r5; and.b32 %r1, %tid_x, 3; mad.wide.u32 %rd1, %r1, 4, %data;"
            "red.global.add.f32 [%rd1+{}], %f1;",
            kSums);
      case 4:
        return fmt::format("xor.b32 %r1, %tid_x, {};", 1 << below(6)) + all +
               access(below(2) == 0, "%rd2", stride, 0);
      case 5: {
        // One block strays into the next one's region, the last one's, or the sums.
        const std::string one = fmt::format("setp.eq.u32 %p1, %block, {};", below(kMostBlocks));
        return own + one +
               (below(3) == 0 ? access(below(2) == 0, "%data", 0, kSums)
                              : fmt::format("add.s64 %rd3, %rd2, {}{};", below(2) == 0 ? "-" : "",
                                            kRegionBytes) +
                                    access(below(2) == 0, "%rd3", stride, 0));
      }
      default: return own + all + access(below(2) == 0, "%rd2", stride, 0);
    }
  }

  std::mt19937 random_;
  size_t form_ = 0;
};

struct Outcome {
  std::vector<std::byte> memory;
  /// What kind of thing was found, and in which line.
  std::set<std::tuple<unsigned, Kind, unsigned>> gist;
  std::vector<std::string> findings;
  bool was_in_order = false;
};

std::string text_of(const Event& event) {
  return fmt::format("line {} block {} thread {}", event.place.line,
                     event.block.value_or(exec::Dim3{}).x, event.thread.value_or(exec::Dim3{}).x);
}

/// Launches the program, and then copies the buffer out and overwrites it from another stream.
Outcome check_program(unsigned seed, unsigned threads, bool is_in_order) {
  // With a loop, even so small a kernel is shared among threads.
  exec::testing::KernelRun kernel(Generator(seed).ptx() + "\nSPIN: bra SPIN;",
                                  ".file 1 \"random.cu\"\n");
  kernel.controls.threads = threads;
  // A limit must fall on the same instruction every time, so nothing is run ahead under one.
  if (is_in_order) kernel.controls.instructions_left = INT32_MAX;
  Outcome outcome;
  kernel.engine = [&](exec::Launch launch, const exec::RunOptions& /*options*/) {
    unsigned stage = 0;
    Checker checker(*launch.memory, 0, [&](const Finding& finding) {
      outcome.findings.push_back(
          fmt::format("{}: {}, {}, {} times", finding.message, text_of(finding.event),
                      text_of(finding.other.value_or(Event{})), finding.count));
      if (!finding.is_note) outcome.gist.emplace(stage, finding.kind, finding.event.place.line);
      if (finding.is_note && finding.kind == Kind::Uninitialised)
        outcome.gist.emplace(stage, finding.kind, std::hash<std::string>{}(finding.message));
    });
    const exec::AllocationRef buffer =
        launch.memory->allocate(Bytes(kBufferBytes), exec::MemoryKind::Device, "buffer");
    std::memcpy(launch.parameters.data(), &buffer->address, sizeof buffer->address);
    const auto part = [&](uint64_t offset, uint64_t bytes) {
      return Box{buffer, buffer->address + offset, {bytes, 1, 1}};
    };

    WorkOrder order{.id = {1, 1}};
    const Checker::Use fill{part(0, seed % 4 == 0 ? kFirstRegion : kBufferBytes), true, "fill"};
    checker.access({&fill, 1}, order, [] {});
    order.after.add(order.id);
    order.id.number = 2;
    checker.launch(launch, order);
    checker.flush();
    outcome.was_in_order = KernelFacts::of(*launch.kernel).needs_order;
    outcome.memory.assign(buffer->host, buffer->host + buffer->size);

    // What the launch has defined, and whether its accesses to a few places are remembered.
    WorkOrder later{.id = {1, 3}, .after = order.after};
    later.after.add(order.id);
    ++stage;
    checker.copy({}, {part(0, kBufferBytes), false, "read"}, later, [] {});
    std::mt19937 random(seed);
    for (; stage < 20; ++stage) {
      checker.forget_findings();
      const Checker::Use use{part(random() % (kFirstRegion + 6 * kRegionBytes), 1), stage % 2 == 0,
                             "probe"};
      const WorkOrder rival{.id = {1 + stage, 3 + stage}, .after = order.after};
      checker.access({&use, 1}, rival, [] {});
    }
  };
  kernel.run(4 + seed % (kMostBlocks - 3), kThreads);
  return outcome;
}

TEST(Transactions, ResultsAndFindingsAreThoseOfARunInOrder) {
  constexpr unsigned kPrograms = 1500;
  unsigned committed = 0;
  unsigned committed_with_findings = 0;
  for (unsigned seed = 0; seed < kPrograms; ++seed) {
    const Outcome in_order = check_program(seed, 1, true);
    const Outcome alone = check_program(seed, 1, false);
    const Outcome shared = check_program(seed, 3, false);
    ASSERT_TRUE(alone.memory == in_order.memory) << "seed " << seed << Generator(seed).ptx();
    ASSERT_EQ(alone.gist, in_order.gist) << "seed " << seed << Generator(seed).ptx();
    ASSERT_TRUE(shared.memory == alone.memory) << "seed " << seed;
    ASSERT_EQ(shared.findings, alone.findings) << "seed " << seed;
    committed += alone.was_in_order ? 0 : 1;
    committed_with_findings +=
        !alone.was_in_order && !alone.gist.empty() && std::get<0>(*alone.gist.begin()) == 0 ? 1 : 0;
  }
  // Otherwise the programs would show little.
  EXPECT_GT(committed, kPrograms / 4);
  EXPECT_GT(committed_with_findings, kPrograms / 100);
}

TEST(Transactions, AStoreOfTheSameValueStillRacesWithTheReadBeforeIt) {
  for (const bool is_in_order : {false, true}) {
    exec::testing::KernelRun kernel(R"(
        ld.global.u32 %r1, [%data+64]; setp.eq.u32 %p1, %block, 0;
        @%p1 ld.global.u32 %r1, [%data]; st.global.u32 [%mine+4], %r1;
        st.global.u32 [%data], 0;
        ret;)");
    if (is_in_order) kernel.controls.instructions_left = INT32_MAX;
    unsigned races = 0;
    kernel.engine = [&](const exec::Launch& launch, const exec::RunOptions& /*options*/) {
      WorkOrder order;
      Checker(*launch.memory, 0, [&](const Finding& finding) {
        races += finding.is_note ? 0 : 1;
      }).launch(launch, order);
    };
    kernel.run(4, 1, std::vector<uint32_t>(32, 7));
    EXPECT_EQ(races, 1U) << is_in_order;
  }
}

TEST(Transactions, ABlockThatNeedsAnEarlierOnesStoreStillEnds) {
  // Each block counts up to what the one before it has stored, and zero would take for ever.
  exec::testing::KernelRun kernel(R"(
      .reg .b64 %count, %limit;
      mad.wide.u32 %rd1, %block, 8, %data; ld.global.u64 %limit, [%rd1];
      mov.u64 %count, 0;
    AGAIN:
      add.u64 %count, %count, 1; setp.ne.u64 %p1, %count, %limit; @%p1 bra AGAIN;
      st.global.u64 [%rd1+8], %count;
      ret;)");
  kernel.controls.threads = 2;
  std::vector<Kind> found;
  kernel.engine = [&](const exec::Launch& launch, const exec::RunOptions& /*options*/) {
    WorkOrder order;
    Checker(*launch.memory, 0, [&](const Finding& finding) {
      found.push_back(finding.kind);
    }).launch(launch, order);
  };
  EXPECT_EQ(kernel.run(4, 1, {3, 0, 0, 0, 0, 0, 0, 0, 0, 0}),
            (std::vector<uint32_t>{3, 0, 3, 0, 3, 0, 3, 0, 3, 0}));
  EXPECT_EQ(found, std::vector{Kind::Race});
}

}  // namespace
}  // namespace warpglass::check::testing
