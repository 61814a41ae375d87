#include "ptx/liveness.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "ptx/parse.h"
#include "support/error.h"

namespace warpglass::ptx {
namespace {

Function kernel_of(const std::string& body) {
  return parse(
             ".version 8.5\n.target sm_90\n.address_size 64\n"
             ".entry k() {\n.reg .b32 r<6>;\n.reg .pred p;\n" +
             body + "\nret;\n}")
      .functions.at(0);
}

RegisterId written_at(const Function& function, uint32_t position) {
  return function.body.at(position).operands.at(0).index;
}

bool is_live_in(const Liveness& liveness, BlockId block, RegisterId id) {
  return std::ranges::binary_search(liveness.live_in[block], id);
}

TEST(Liveness, AValueThatALoopReadsLivesToTheLoopsEnd) {
  const Function function = kernel_of(R"(
    mov.b32 r0, 7;
    mov.b32 r1, 0;
  again:
    add.u32 r2, r1, r0;
    add.u32 r1, r2, 1;
    setp.lt.u32 p, r1, 99;
    @p bra again;)");
  const Liveness liveness(function, FlowGraph(function));
  EXPECT_EQ(liveness.ranges[written_at(function, 0)].last, 5);
  EXPECT_EQ(liveness.ranges[written_at(function, 2)].first, 2);
  EXPECT_EQ(liveness.ranges[written_at(function, 2)].last, 3);
}

TEST(Liveness, AGuardedWriteLeavesTheOldValueLive) {
  for (const std::string guard : {"", "@p "}) {
    const Function function = kernel_of("mov.b32 r0, 1;\nbra next;\nnext:\n" + guard +
                                        "mov.b32 r0, 2;\nadd.u32 r1, r0, 1;");
    const FlowGraph graph(function);
    EXPECT_EQ(is_live_in(Liveness(function, graph), graph.block_of[2], written_at(function, 0)),
              !guard.empty());
  }
}

/// The definition: some path from here reads the register before it is overwritten.
bool is_read_from(const Function& function, const FlowGraph& graph, BlockId block, RegisterId id,
                  std::set<BlockId>& seen) {
  if (!seen.insert(block).second) return false;
  for (uint32_t at = graph.blocks[block].begin; at < graph.blocks[block].end; ++at) {
    bool is_read = false;
    bool is_written = false;
    function.body[at].for_each_read([&](RegisterId other) { is_read |= other == id; });
    function.body[at].for_each_written([&](RegisterId other) { is_written |= other == id; });
    if (is_read) return true;
    if (is_written && !function.body[at].is_guarded()) return false;
  }
  return std::ranges::any_of(graph.blocks[block].successors, [&](BlockId next) {
    return is_read_from(function, graph, next, id, seen);
  });
}

std::string random_body(std::mt19937& random) {
  constexpr unsigned kBlocks = 8;
  const auto below = [&](unsigned bound) { return random() % bound; };
  std::string body;
  for (unsigned block = 0; block < kBlocks; ++block) {
    body += fmt::format("b{}:\n", block);
    for (unsigned count = below(4); count > 0; --count)
      body +=
          fmt::format("{} add.u32 r{}, r{}, 1;\n", below(4) == 0 ? "@p" : "", below(6), below(6));
    body += fmt::format("{} bra b{};\n", below(4) != 0 ? "@p" : "", below(kBlocks));
  }
  return body;
}

TEST(Liveness, FollowsItsDefinitionInRandomGraphs) {
  std::mt19937 random(1);
  for (unsigned round = 0; round < 100; ++round) {
    const std::string body = random_body(random);
    const Function function = kernel_of(body);
    const FlowGraph graph(function);
    const Liveness liveness(function, graph);
    for (BlockId block = 0; block < graph.blocks.size(); ++block) {
      for (RegisterId id = 0; id < function.registers.size(); ++id) {
        std::set<BlockId> seen;
        const bool is_live = is_read_from(function, graph, block, id, seen);
        ASSERT_EQ(is_live_in(liveness, block, id), is_live) << body;
        const uint32_t start = graph.blocks[block].begin;
        const auto [first, last] = liveness.ranges[id];
        ASSERT_TRUE(!is_live || (first <= start && start <= last)) << body;
      }
    }
  }
}

}  // namespace
}  // namespace warpglass::ptx
