// The runtime's functions as kernels call them: dynamic parallelism, as CUDA 12 and 13 define it.

#include "api/cuda/device_runtime/device_runtime.h"

#include <set>
#include <utility>

#include "api/cuda/attributes.h"
#include "api/cuda/code/function.h"
#include "api/cuda/device_runtime/children.h"
#include "api/cuda/launch_limits.h"
#include "api/cuda/status.h"
#include "api/entry/refused_work.h"
#include "api/system.h"
#include "check/code/data_flow.h"
#include "check/parent_runtime.h"
#include "check/site.h"
#include "device/host_place.h"
#include "exec/block.h"
#include "exec/function_address.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

using exec::Dim3;
using exec::Invocation;

constexpr size_t kMostParameterBytes = 4096;

uint64_t block_of(const Invocation& call) { return call.warp().block().index(); }

template <class Value>
void set_output(const Invocation& call, const Value& value) {
  require(call.argument(0) != 0);
  call.write(call.argument(0), std::as_bytes(std::span(&value, 1)));
}

bool asks_for_work(std::string_view name) {
  return name.starts_with("Launch") || name.starts_with("GetParameterBuffer") ||
         name.starts_with("Mem");
}

bool is_result_dropped(const Invocation& call, std::string_view name) {
  if (name.ends_with("V2")) return true;  // These make up `<<<...>>>`, which has no status.
  // A result is loaded from its parameter straight after the call.
  const check::DataFlow flow(*call.warp().frame().routine);
  const uint32_t next = call.op().position + 1;
  return flow.at(next).kind() != ptx::Class::Load || !flow.fate_of(next).is_used;
}

records::Finding finding_of(const Invocation& call, std::string_view name, int status) {
  const check::Place place =
      check::place_of(*call.warp().block().launch().kernel, *call.op().instruction);
  const std::string action = name.starts_with("Mem") ? fmt::format("cuda{}", name) : "a launch";
  const std::string kernel = plain_function_name(place.kernel);
  return {.kind = std::string(records::kApiKind.name),
          .event = {kernel, {place.file, place.line}, action},
          .message = fmt::format("{} in kernel {} was refused with {}, and the thread never read "
                                 "that error",
                                 action, kernel, runtime_name(status)),
          .advice = "check cudaGetLastError() after it, in the kernel",
          .program = device::path_of_program()};
}

/// What one grid's threads see of the runtime. A function that fails throws a Refusal.
class GridRuntime : public check::ParentRuntime {
 public:
  explicit GridRuntime(const device::KernelCall& parent)
      : parent_(parent.function), limits_(parent.limits), children_(parent_->module().device()) {}
  GridRuntime(const GridRuntime&) = delete;
  GridRuntime& operator=(const GridRuntime&) = delete;

  void call(std::string_view name, const Invocation& call) override;

  void set_past_of_caller(unsigned lane, check::Precedence past) override {
    pasts_[lane] = std::move(past);
  }

  void start_children() override {
    const std::lock_guard lock(the_system().mutex());
    if (!children_.can_start()) return;
    // What is unfolded runs on other threads than this one, which is running the parent.
    device::Stream aside = the_device().make_stream();
    const device::TaskGraph::Submission submission(the_system().tasks());
    the_device().unfold(aside, [this] {
      children_.start();
      return nullptr;
    });
  }

  device::TaskRef finish(device::TaskRef parent) {
    report_unread_errors();
    for (const auto& [address, buffer] : std::exchange(buffers_, {})) memory().free(address);
    for (const auto& [text, address] : std::exchange(texts_, {})) memory().free(address);
    return children_.finish(std::move(parent));
  }

 private:
  struct Configuration {
    uint64_t function = 0;
    Dim3 grid;
    Dim3 block;
    uint32_t shared = 0;
  };

  struct LastError {
    int status = 0;
    /// Set from the refusal of a launch until the thread reads an error.
    std::optional<records::Finding> refused_work;
  };

  exec::Memory& memory() const { return parent_->module().device().memory(); }

  void request(const Invocation& call, size_t stream, Children::Work work) {
    children_.add(block_of(call), stream_at(call, stream), std::move(work), pasts_[call.lane()]);
  }

  void report_unread_errors() {
    std::set<std::pair<unsigned, std::string>> reported;
    for (const auto& [thread, error] : std::exchange(last_errors_, {})) {
      const std::optional<records::Finding>& finding = error.refused_work;
      if (finding && reported.emplace(finding->event.place.line, finding->message).second)
        note_unread_error(*finding);
    }
  }

  LastError& last_error(const Invocation& call) {
    return last_errors_[{block_of(call), call.warp().index() * exec::kWarpSize + call.lane()}];
  }

  device::Function& function_at(uint64_t address) const {
    const ptx::Module& program = parent_->kernel().program();
    const ptx::FunctionId id = static_cast<uint32_t>(address) / exec::kFunctionSpacing;
    const bool is_kernel = id < program.functions.size() && program.functions[id].is_kernel &&
                           exec::function_address(program, id) == address;
    device::Function* const function =
        is_kernel ? parent_->module().find_function(program.functions[id].name) : nullptr;
    if (function == nullptr) {
      refuse(cudaErrorInvalidDeviceFunction,
             fmt::format("kernel {} gave the runtime {:#x}, which is no kernel of its module",
                         plain_function_name(parent_->kernel().name()), address));
    }
    return *function;
  }

  Children::Handle stream_at(const Invocation& call, size_t index) const {
    constexpr Children::Handle kPerThread = 2;
    const uint64_t handle = call.argument(index);
    if (handle <= kPerThread) return 0;
    require(handle <= Children::kFireAndForget || children_.knows(handle),
            cudaErrorInvalidResourceHandle);
    return handle;
  }

  // Launches.

  void make_buffer(const Invocation& call, uint64_t bytes, const Configuration& configuration) {
    require(bytes <= kMostParameterBytes);
    const exec::AllocationRef buffer = memory().allocate(
        Bytes(std::max<uint64_t>(bytes, 1)), exec::MemoryKind::Device, "a launch's parameters");
    require(buffer != nullptr, cudaErrorLaunchOutOfResources);
    buffers_[buffer->address] = configuration;
    call.set_result(buffer->address);
  }

  void get_plain_buffer(const Invocation& call) { make_buffer(call, call.argument(1), {}); }

  void get_configured_buffer(const Invocation& call) {
    const Configuration configuration{call.argument(0), call.argument<Dim3>(1),
                                      call.argument<Dim3>(2), call.argument<uint32_t>(3)};
    make_buffer(call, function_at(configuration.function).kernel().entry().parameter_bytes,
                configuration);
  }

  std::vector<std::byte> take_buffer(const Invocation& call, uint64_t address) {
    if (address == 0) return {};
    require(buffers_.erase(address) != 0);
    const exec::AllocationRef buffer = memory().find(address);
    std::vector<std::byte> bytes(buffer->host, buffer->host + buffer->size);
    memory().free(address);
    call.warp().block().forget_allocation(address);
    return bytes;
  }

  void launch(const Invocation& call, const Configuration& configuration, uint64_t buffer,
              size_t stream) {
    std::vector<std::byte> parameters = take_buffer(call, buffer);
    const device::Function& function = function_at(configuration.function);
    function.require_runnable();
    parameters.resize(function.kernel().entry().parameter_bytes);
    device::KernelCall child{.function = {parent_, &function},
                             .grid = configuration.grid,
                             .block = configuration.block,
                             .dynamic_shared = Bytes(configuration.shared),
                             .parameters = std::move(parameters),
                             .limits = limits_};
    std::optional<Objection> objection = objection_to(child);
    if (!objection) objection = settle_cluster(child, std::nullopt);
    if (objection) {
      refuse(objection->status == CUDA_ERROR_INVALID_VALUE ? cudaErrorInvalidConfiguration
                                                           : objection->status,
             call.describe(fmt::format("{} was not launched: {}",
                                       plain_function_name(function.kernel().name()),
                                       objection->why)));
    }
    if (children_.pending_launches() >= limits_.pending_launches) {
      refuse(cudaErrorLaunchPendingCountExceeded,
             fmt::format("{} was not launched by {}: {} launches may still be pending; raise "
                         "cudaLimitDevRuntimePendingLaunchCount",
                         plain_function_name(function.kernel().name()),
                         plain_function_name(parent_->kernel().name()), limits_.pending_launches));
    }
    request(call, stream, KernelOperation{std::move(child)});
  }

  void launch_plainly(const Invocation& call) {
    launch(call,
           {call.argument(0), call.argument<Dim3>(2), call.argument<Dim3>(3),
            call.argument<uint32_t>(4)},
           call.argument(1), 5);
  }

  void launch_configured(const Invocation& call) {
    const auto found = buffers_.find(call.argument(0));
    require(found != buffers_.end());
    launch(call, Configuration(found->second), found->first, 1);
  }

  // Streams and events.

  void create_stream(const Invocation& call) {
    require(call.argument<uint32_t>(1) <= cudaStreamNonBlocking);
    set_output(call, children_.make_handle(block_of(call)));
  }

  void create_event(const Invocation& call) {
    require(call.argument<uint32_t>(1) == cudaEventDisableTiming);
    set_output(call, children_.make_handle(block_of(call)));
  }

  void destroy(const Invocation& call) {
    require(children_.knows(call.argument(0)), cudaErrorInvalidResourceHandle);
  }

  template <class Use, size_t kEvent, size_t kStream>
  void use_event(const Invocation& call) {
    const Children::Handle stream = stream_at(call, kStream);
    require(children_.knows(call.argument(kEvent)), cudaErrorInvalidResourceHandle);
    require(stream != Children::kTailLaunch && stream != Children::kFireAndForget);
    request(call, kStream, Use{call.argument(kEvent)});
  }

  // Memory.

  device::Region region(uint64_t address, size_t pitch, size_t rows,
                        const device::Extent& extent) const {
    device::Region found{.address = address, .row_pitch = pitch, .slice_pitch = pitch * rows};
    require(extent.width <= pitch, cudaErrorInvalidPitchValue);
    require(found.locate(memory(), extent) && found.allocation != nullptr);
    return found;
  }

  device::Region region(const cudaPitchedPtr& base, const cudaPos& corner,
                        const device::Extent& extent) const {
    return region(reinterpret_cast<uint64_t>(base.ptr) +
                      (corner.z * base.ysize + corner.y) * base.pitch + corner.x,
                  base.pitch, base.ysize, extent);
  }

  void add_copy(const Invocation& call, device::Copy copy, uint32_t kind, size_t stream) {
    require(kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
            cudaErrorInvalidMemcpyDirection);
    request(call, stream, CopyOperation{std::move(copy)});
  }

  void copy(const Invocation& call) {
    const device::Extent extent{call.argument(2)};
    if (extent.width == 0) return;
    add_copy(call,
             {region(call.argument(0), extent.width, 1, extent),
              region(call.argument(1), extent.width, 1, extent), extent},
             call.argument<uint32_t>(3), 4);
  }

  void copy_2d(const Invocation& call) {
    const device::Extent extent{call.argument(4), call.argument(5)};
    if (extent.bytes() == Bytes(0)) return;
    add_copy(call,
             {region(call.argument(0), call.argument(1), extent.height, extent),
              region(call.argument(2), call.argument(3), extent.height, extent), extent},
             call.argument<uint32_t>(6), 7);
  }

  void copy_3d(const Invocation& call) {
    std::array<uint64_t, sizeof(cudaMemcpy3DParms) / sizeof(uint64_t)> words;
    for (size_t i = 0; i < words.size(); ++i)
      words[i] = call.read(call.argument(0) + i * sizeof(uint64_t), sizeof(uint64_t));
    const auto given = std::bit_cast<cudaMemcpy3DParms>(words);
    require(given.srcArray == nullptr && given.dstArray == nullptr);
    const auto extent = std::bit_cast<device::Extent>(given.extent);
    if (extent.bytes() == Bytes(0)) return;
    add_copy(call,
             {region(given.dstPtr, given.dstPos, extent),
              region(given.srcPtr, given.srcPos, extent), extent},
             given.kind, 1);
  }

  /// The stream is the last argument.
  void add_fill(const Invocation& call, const cudaPitchedPtr& base, size_t value,
                const device::Extent& extent) {
    if (extent.bytes() == Bytes(0)) return;
    if (call.argument<char>(value) != 0 && !std::exchange(has_warned_of_fill_, true)) {
      the_session().warn(call.describe(
          "this memset is given its value here, but on an H100 with CUDA 13.0 and driver 580 a "
          "memset from a kernel writes zeros"));
    }
    request(call, call.argument_count() - 1,
            device::Fill{region(base, {}, extent), extent, {call.argument<char>(value)}});
  }

  void fill(const Invocation& call) {
    add_fill(call, {call.argument<void*>(0), call.argument(2)}, 1, {call.argument(2)});
  }
  void fill_2d(const Invocation& call) {
    add_fill(call, {call.argument<void*>(0), call.argument(1)}, 2,
             {call.argument(3), call.argument(4)});
  }
  void fill_3d(const Invocation& call) {
    add_fill(call, call.argument<cudaPitchedPtr>(0), 1, call.argument<device::Extent>(2));
  }

  void allocate(const Invocation& call) {
    const exec::AllocationRef allocation = memory().allocate(
        Bytes(call.argument(1)), exec::MemoryKind::Heap, "cudaMalloc in a kernel");
    require(allocation != nullptr, cudaErrorMemoryAllocation);
    set_output(call, allocation->address);
  }

  void release(const Invocation& call) {
    const uint64_t address = call.argument(0);
    if (address == 0) return;
    const exec::AllocationRef allocation = memory().find(address);
    require(allocation && allocation->kind == exec::MemoryKind::Heap && memory().free(address));
    call.warp().block().forget_allocation(address);
  }

  // Questions.

  template <int kAnswer>
  void answer(const Invocation& call) {
    set_output(call, kAnswer);
  }

  void get_attribute(const Invocation& call) {
    set_output(call, device_attribute(call.argument<CUdevice_attribute>(1)));
  }

  void get_limit(const Invocation& call) {
    switch (call.argument<int>(1)) {
      case cudaLimitStackSize: return set_output(call, limits_.stack.count());
      case cudaLimitPrintfFifoSize: return set_output(call, limits_.print_buffer.count());
      case cudaLimitMallocHeapSize: return set_output(call, memory().heap_limit().count());
      case cudaLimitDevRuntimePendingLaunchCount: return set_output(call, limits_.pending_launches);
      default: refuse(cudaErrorUnsupportedLimit);
    }
  }

  void get_function_attributes(const Invocation& call) {
    const cudaFuncAttributes attributes = attributes_of(function_at(call.argument(1)));
    set_output(call, attributes);
  }

  void get_occupancy(const Invocation& call) {
    require(call.argument<int>(2) > 0);
    const device::Function& function = function_at(call.argument(1));
    set_output(
        call,
        function.occupancy(call.argument<uint32_t>(2), Bytes(call.argument(3))).blocks_per_unit);
  }

  void peek_at_error(const Invocation& call) {
    last_error(call).refused_work.reset();
    call.set_result(last_error(call).status);
  }
  void take_error(const Invocation& call) {
    call.set_result(std::exchange(last_error(call), {}).status);
  }

  template <const char* (*kText)(int)>
  void get_text(const Invocation& call) {
    const std::string text = kText(call.argument<int>(0));
    uint64_t& address = texts_[text];
    if (address == 0) {
      const exec::AllocationRef storage =
          memory().allocate(Bytes(round_up(text.size() + 1, sizeof(uint32_t))),
                            exec::MemoryKind::Device, "a message");
      require(storage != nullptr, cudaErrorMemoryAllocation);
      std::string padded = text;
      padded.resize(storage->size);
      call.write(storage->address, std::as_bytes(std::span(padded)));
      address = storage->address;
    }
    call.set_result(address);
  }

  const std::shared_ptr<const device::Function> parent_;
  const device::KernelLimits limits_;
  Children children_;
  bool has_warned_of_fill_ = false;
  std::map<exec::DeviceAddress, Configuration> buffers_;
  std::map<std::string, exec::DeviceAddress> texts_;
  std::map<std::pair<uint64_t, unsigned>, LastError> last_errors_;  ///< By block and thread.
  exec::PerLane<check::Precedence> pasts_;
};

void GridRuntime::call(std::string_view name, const Invocation& call) {
  using Self = GridRuntime;
  struct Entry {
    std::string_view name;
    void (Self::*body)(const Invocation&);
    bool returns_status = true;
  };
  static constexpr auto kEntries = std::to_array<Entry>({
      {"GetParameterBufferV2", &Self::get_configured_buffer, false},
      {"GetParameterBuffer", &Self::get_plain_buffer, false},
      {"LaunchDeviceV2", &Self::launch_configured},
      {"LaunchDevice", &Self::launch_plainly},
      {"GetLastError", &Self::take_error},
      {"PeekAtLastError", &Self::peek_at_error},
      {"GetErrorString", &Self::get_text<runtime_words>, false},
      {"GetErrorName", &Self::get_text<runtime_name>, false},
      {"StreamCreateWithFlags", &Self::create_stream},
      {"StreamDestroy", &Self::destroy},
      {"StreamWaitEvent", &Self::use_event<Children::Wait, 1, 0>},
      {"EventCreateWithFlags", &Self::create_event},
      {"EventRecord", &Self::use_event<Children::Record, 0, 1>},
      {"EventRecordWithFlags", &Self::use_event<Children::Record, 0, 1>},
      {"EventDestroy", &Self::destroy},
      {"Malloc", &Self::allocate},
      {"Free", &Self::release},
      {"MemcpyAsync", &Self::copy},
      {"Memcpy2DAsync", &Self::copy_2d},
      {"Memcpy3DAsync", &Self::copy_3d},
      {"MemsetAsync", &Self::fill},
      {"Memset2DAsync", &Self::fill_2d},
      {"Memset3DAsync", &Self::fill_3d},
      {"GetDevice", &Self::answer<0>},
      {"GetDeviceCount", &Self::answer<1>},
      {"RuntimeGetVersion", &Self::answer<CUDART_VERSION>},
      {"DeviceGetCacheConfig", &Self::answer<cudaFuncCachePreferNone>},
      {"DeviceGetSharedMemConfig", &Self::answer<CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE>},
      {"DeviceGetAttribute", &Self::get_attribute},
      {"DeviceGetLimit", &Self::get_limit},
      {"FuncGetAttributes", &Self::get_function_attributes},
      {"OccupancyMaxActiveBlocksPerMultiprocessor", &Self::get_occupancy},
      {"OccupancyMaxActiveBlocksPerMultiprocessorWithFlags", &Self::get_occupancy},
  });
  constexpr std::string_view kPerThreadSuffix = "_ptsz";
  if (name.ends_with(kPerThreadSuffix)) name.remove_suffix(kPerThreadSuffix.size());
  const auto* const entry = std::ranges::find(kEntries, name, &Entry::name);
  if (entry == kEntries.end())
    throw Unsupported(call.describe(fmt::format("a kernel cannot call cuda{} here", name)));
  const std::lock_guard lock(the_system().mutex());
  call.set_result(0);
  try {
    (this->*entry->body)(call);
  } catch (const Refusal& refusal) {
    last_error(call).status = refusal.status;
    if (asks_for_work(name) && is_result_dropped(call, name))
      last_error(call).refused_work = finding_of(call, name, refusal.status);
    if (entry->returns_status) call.set_result(refusal.status);
  }
}

}  // namespace

void launch_parent(device::Stream& queue, device::KernelCall call) {
  const auto runtime = std::make_shared<GridRuntime>(call);
  call.runtime = runtime.get();
  const device::TaskGraph::Submission submission(the_system().tasks());
  device::Device& device = call.function->module().device();
  const device::TaskRef parent = device.launch(queue, std::move(call));
  const device::TaskRef rest =
      the_device().unfold(queue, [runtime, parent] { return runtime->finish(parent); });
  // On a GPU the children may overlap their parent.
  if (rest->order) rest->order->after_at_start = rest->order->after;
}

}  // namespace warpglass::api
