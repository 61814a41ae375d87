// Random programs of streams, events, graphs, host functions and value waits, held to a plain model
// of CUDA's ordering rules. Work must follow all that the model puts before it, and must not wait
// for anything else.

#include <cuda.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <random>
#include <span>
#include <thread>

#include "device/session/settings.h"

namespace warpglass {
namespace {

using namespace std::chrono_literals;

/// A bit for each piece of work in a program.
using WorkSet = uint64_t;

constexpr unsigned kMostWork = 64;
constexpr unsigned kPrograms = 60;
constexpr unsigned kGraphNodes = 4;
constexpr auto kPatience = 60s;

/// Each piece of work sets its word to kDone, or to kTooEarly if one that it must follow has not.
constexpr uint32_t kDone = 1;
constexpr uint32_t kTooEarly = 2;

constexpr const char* kStep = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .entry step(.param .u64 words, .param .u64 before, .param .u32 id) {
  .reg .pred %p;
  .reg .b32 %index, %word, %result;
  .reg .b64 %words, %left, %bit, %address;
  ld.param.u64 %words, [words];
  ld.param.u64 %left, [before];
  mov.u32 %result, 1;
next:
  setp.eq.u64 %p, %left, 0;
  @%p bra end;
  bfind.u64 %index, %left;
  shl.b64 %bit, 1, %index;
  xor.b64 %left, %left, %bit;
  mad.wide.u32 %address, %index, 4, %words;
  ld.global.u32 %word, [%address];
  setp.eq.u32 %p, %word, 0;
  @%p mov.u32 %result, 2;
  bra next;
end:
  ld.param.u32 %index, [id];
  mad.wide.u32 %address, %index, 4, %words;
  st.global.u32 [%address], %result;
  ret;
})";

void must(CUresult status) { ASSERT_EQ(status, CUDA_SUCCESS); }

CUfunction step_kernel() {
  static const CUfunction kernel = [] {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    must(cuInit(0));
    must(cuCtxCreate(&context, nullptr, 0, 0));
    must(cuModuleLoadData(&module, kStep));
    must(cuModuleGetFunction(&function, module, "step"));
    return function;
  }();
  return kernel;
}

struct Step {
  uint32_t* words;
  WorkSet before;
  unsigned id;
  std::atomic<bool> is_open = true;
  std::array<void*, 3> arguments{&words, &before, &id};

  WorkSet and_itself() const { return before | WorkSet{1} << id; }
  CUDA_KERNEL_NODE_PARAMS as_node() {
    return {step_kernel(), 1, 1, 1, 1, 1, 1, 0, arguments.data()};
  }

  static void run_on_host(void* self) {
    const Step& step = *static_cast<Step*>(self);
    const auto limit = std::chrono::steady_clock::now() + kPatience;
    while (!step.is_open && std::chrono::steady_clock::now() < limit)
      std::this_thread::sleep_for(100us);
    EXPECT_TRUE(step.is_open) << "independent work waited for host function " << step.id;
    uint32_t result = kDone;
    for (unsigned other = 0; other < kMostWork; ++other) {
      if ((step.before >> other & 1) != 0 && step.words[other] == 0) result = kTooEarly;
    }
    step.words[step.id] = result;
  }
};

class Program {
 public:
  explicit Program(unsigned seed) : random_(seed) {
    step_kernel();
    must(cuMemAllocHost(reinterpret_cast<void**>(&words_), (2 * kMostWork + 1) * sizeof *words_));
    std::fill_n(words_, 2 * kMostWork, 0);
    words_[2 * kMostWork] = kDone;
    streams_ = {{CU_STREAM_LEGACY, true}, {CU_STREAM_PER_THREAD, true}};
    for (const bool blocks : {true, false, false, false})
      must(cuStreamCreate(&streams_.emplace_back(nullptr, blocks).handle, blocks ? 0 : 1));
    for (Event& event : events_) must(cuEventCreate(&event.handle, 0));
    for (Graph& graph : graphs_) build(graph);
  }

  void run() {
    while (steps_.size() + kGraphNodes <= kMostWork) act(streams_[below(streams_.size())]);
    while (!closed_.empty()) open_one();
    must(cuCtxSynchronize());
    for (const Step& step : steps_) EXPECT_EQ(words_[step.id], kDone) << "work " << step.id;
    for (const Stream& stream : std::span(streams_).subspan(2))
      must(cuStreamDestroy(stream.handle));
    must(cuMemFreeHost(words_));
  }

 private:
  struct Stream {
    CUstream handle;
    bool blocks;
    WorkSet end = 0;  ///< What is done once it is idle.
  };
  struct Event {
    CUevent handle = nullptr;
    WorkSet end = 0;
  };
  struct Graph {
    CUgraphExec handle = nullptr;
    std::array<CUgraphNode, kGraphNodes> nodes{};
    std::array<std::vector<unsigned>, kGraphNodes> dependencies;
    WorkSet end = 0;  ///< Of its last launch.
  };

  size_t below(size_t limit) { return random_() % limit; }
  CUdeviceptr address_of(unsigned word) const {
    return reinterpret_cast<CUdeviceptr>(words_ + word);
  }

  /// What a wait for the stream waits for.
  WorkSet end_of(const Stream& stream) const {
    WorkSet work = stream.end;
    for (const Stream& other : streams_) {
      if (stream.handle == CU_STREAM_LEGACY && other.blocks) work |= other.end;
    }
    return work;
  }

  /// What the next thing in the stream follows.
  WorkSet next_in(const Stream& stream) const {
    return awaited_ | end_of(stream) | (stream.blocks ? streams_.front().end : 0);
  }

  Step& add_step(WorkSet before) { return steps_.emplace_back(words_, before, steps_.size()); }

  Step& add_step(Stream& stream) {
    Step& step = add_step(next_in(stream));
    stream.end = step.and_itself();
    return step;
  }

  /// Its kernels are in the graph itself, in a child graph or in the body of a conditional.
  void build(Graph& graph) {
    CUgraph outer = nullptr;
    must(cuGraphCreate(&outer, 0));
    CUgraph inner = outer;
    CUgraphNode holder = nullptr;
    if (const size_t kind = below(3); kind == 1) {
      must(cuGraphCreate(&inner, 0));
      must(cuGraphAddChildGraphNode(&holder, outer, nullptr, 0, inner));
      must(cuGraphChildGraphNodeGetGraph(holder, &inner));
    } else if (kind == 2) {
      CUgraphNodeParams parameters{CU_GRAPH_NODE_TYPE_CONDITIONAL};
      parameters.conditional = {.type = CU_GRAPH_COND_TYPE_IF, .size = 1};
      must(cuCtxGetCurrent(&parameters.conditional.ctx));
      must(cuGraphConditionalHandleCreate(&parameters.conditional.handle, outer,
                                          parameters.conditional.ctx, 1,
                                          CU_GRAPH_COND_ASSIGN_DEFAULT));
      must(cuGraphAddNode(&holder, outer, nullptr, nullptr, 0, &parameters));
      inner = parameters.conditional.phGraph_out[0];
    }
    Step placeholder{};
    const CUDA_KERNEL_NODE_PARAMS kernel = placeholder.as_node();
    for (unsigned node = 0; node < kGraphNodes; ++node) {
      std::vector<CUgraphNode> after;
      for (unsigned earlier = 0; earlier < node; ++earlier) {
        if (below(2) == 0) continue;
        graph.dependencies[node].push_back(earlier);
        after.push_back(graph.nodes[earlier]);
      }
      must(cuGraphAddKernelNode(&graph.nodes[node], inner, after.data(), after.size(), &kernel));
    }
    must(cuGraphInstantiate(&graph.handle, outer, 0));
  }

  void launch(Graph& graph, Stream& stream) {
    const WorkSet start = next_in(stream) | graph.end;
    std::array<WorkSet, kGraphNodes> ends{};
    for (unsigned node = 0; node < kGraphNodes; ++node) {
      WorkSet before = start;
      for (const unsigned earlier : graph.dependencies[node]) before |= ends[earlier];
      Step& step = add_step(before);
      const CUDA_KERNEL_NODE_PARAMS kernel = step.as_node();
      must(cuGraphExecKernelNodeSetParams(graph.handle, graph.nodes[node], &kernel));
      graph.end |= ends[node] = step.and_itself();
    }
    stream.end = graph.end;
    must(cuGraphLaunch(graph.handle, stream.handle));
  }

  /// Holds a stream with a host function or with a wait for a value.
  void close(Stream& stream) {
    Step& step = add_step(stream);
    closed_.push_back(&step);
    step.is_open = false;
    if (below(2) == 0) return must(cuLaunchHostFunc(stream.handle, Step::run_on_host, &step));
    must(cuStreamWaitValue32(stream.handle, address_of(kMostWork + step.id), 1,
                             CU_STREAM_WAIT_VALUE_EQ));
    must(cuStreamWriteValue32(stream.handle, address_of(step.id), kDone, 0));
  }

  void open_one() {
    const auto chosen = closed_.begin() + static_cast<ptrdiff_t>(below(closed_.size()));
    (*chosen)->is_open = true;
    std::atomic_ref(words_[kMostWork + (*chosen)->id]).store(1);
    closed_.erase(chosen);
  }

  /// Waits for work that the model says can end. Other work must be reported as not ready.
  void expect_end(WorkSet work, auto query, auto wait) {
    const auto holds_it = [&](const Step* step) { return (work >> step->id & 1) != 0; };
    if (std::ranges::any_of(closed_, holds_it)) {
      EXPECT_EQ(query(), CUDA_ERROR_NOT_READY);
      return;
    }
    const auto limit = std::chrono::steady_clock::now() + kPatience;
    if (below(2) == 0) must(wait());
    while (query() != CUDA_SUCCESS) ASSERT_LT(std::chrono::steady_clock::now(), limit);
    awaited_ |= work;
    for (const Step& step : steps_) {
      if (holds_it(&step)) {
        EXPECT_EQ(words_[step.id], kDone) << "work " << step.id;
      }
    }
  }

  void act(Stream& stream) {
    const CUstream handle = stream.handle;
    Event& event = events_[below(events_.size())];
    switch (below(13)) {
      case 0: return must(cuMemsetD32Async(address_of(add_step(stream).id), kDone, 1, handle));
      case 1:
        return must(cuMemcpyAsync(address_of(add_step(stream).id), address_of(2 * kMostWork),
                                  sizeof kDone, handle));
      case 2: return must(cuLaunchHostFunc(handle, Step::run_on_host, &add_step(stream)));
      case 3: return launch(graphs_[below(graphs_.size())], stream);
      case 4:
        event.end = stream.end = next_in(stream);
        return must(cuEventRecord(event.handle, handle));
      case 5:
        stream.end = next_in(stream) | event.end;
        return must(cuStreamWaitEvent(handle, event.handle, 0));
      case 6: return close(stream);
      case 7: return closed_.empty() ? close(stream) : open_one();
      case 8:
        return expect_end(
            end_of(stream), [&] { return cuStreamQuery(handle); },
            [&] { return cuStreamSynchronize(handle); });
      case 9:
        return expect_end(
            event.end, [&] { return cuEventQuery(event.handle); },
            [&] { return cuEventSynchronize(event.handle); });
      default:
        must(cuLaunchKernel(step_kernel(), 1, 1, 1, 1, 1, 1, 0, handle,
                            add_step(stream).arguments.data(), nullptr));
    }
  }

  std::mt19937 random_;
  /// One for each piece of work, one for each value wait, and one to copy from.
  uint32_t* words_ = nullptr;
  std::deque<Step> steps_;
  std::vector<Step*> closed_;
  std::vector<Stream> streams_;
  std::array<Event, 3> events_;
  std::array<Graph, 2> graphs_;
  WorkSet awaited_ = 0;  ///< By the host.
};

TEST(Order, RandomProgramsFollowTheModel) {
  for (unsigned seed = 0; seed < kPrograms && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Program(seed).run();
  }
}

}  // namespace
}  // namespace warpglass

/// Takes the mode as its argument, unless it runs under the command line.
int main(int argc, char** argv) {
  using namespace warpglass::device;
  testing::InitGoogleTest(&argc, argv);
  if (argc > 1) {
    const std::string_view name = argv[1];
    const Mode mode = name == "run" ? Mode::Run : name == "profile" ? Mode::Profile : Mode::Check;
    ::setenv(kSettingsVariable, encode({.mode = mode}).c_str(), 1);
  }
  return RUN_ALL_TESTS();
}
