#include <fmt/core.h>

#include <cstring>
#include <span>

#include "api/cuda/code/library.h"
#include "api/cuda/launch_limits.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"
#include "api/entry/entry_points.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

using exec::Dim3;

[[noreturn]] void refuse_launch(const device::Function& function, int status,
                                const std::string& why) {
  refuse(status, fmt::format("{} was not launched: {}",
                             plain_function_name(function.kernel().name()), why));
}

void refuse_if(const std::optional<Objection>& objection, const device::Function& function) {
  if (!objection) return;
  const bool has_own_status = objection->is_impossible_size && called_through_runtime() &&
                              current_call().toolkit == kPreviousToolkit;
  refuse_launch(function, has_own_status ? cudaErrorInvalidConfiguration : objection->status,
                objection->why);
}

std::vector<std::byte> pack_parameters(const device::Function& function, void** arguments,
                                       void** extra) {
  const exec::Kernel& kernel = function.kernel();
  std::vector<std::byte> packed(kernel.entry().parameter_bytes);
  require(arguments == nullptr || extra == nullptr);
  if (extra == nullptr) {
    require(arguments != nullptr || packed.empty());
    for (const auto& [offset, bytes] : kernel.parameters()) {
      require(*arguments != nullptr);
      std::memcpy(&packed[offset], *arguments++, bytes);
    }
    return packed;
  }
  const void* buffer = nullptr;
  size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = extra[1];
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = at(static_cast<size_t*>(extra[1]));
    }
  }
  if (size > packed.size()) {
    refuse_launch(
        function, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
        fmt::format("it takes {} bytes of parameters, and was given {}", packed.size(), size));
  }
  require(packed.empty() || (buffer != nullptr && size > 0));
  std::copy_n(static_cast<const std::byte*>(buffer), size, packed.begin());
  return packed;
}

void check_cooperative(const device::KernelCall& call) {
  const device::Function& function = *call.function;
  require(the_gpu().limits.cooperative_launch, CUDA_ERROR_NOT_SUPPORTED);
  const uint64_t resident =
      function.occupancy(call.block.count(), call.dynamic_shared).blocks_per_unit * the_gpu().units;
  if (call.grid.count() > resident) {
    refuse_launch(function, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                  fmt::format("a cooperative grid of {} blocks must be resident at once, and {} "
                              "holds {}",
                              call.grid.count(), the_gpu().name, resident));
  }
}

/// `make` gives the launch, and the attributes that the stream does not. A launch that is refused
/// spoils a capture.
template <class Make>
void launch_in(Stream& stream, Make make) {
  try {
    require_stream_on(current_context().device, stream, "a launch");
    require(stream.context == &current_context(), CUDA_ERROR_INVALID_HANDLE);
    LaunchAttributes attributes = stream.attributes.inherited();
    KernelOperation launch = make(attributes);
    apply_attributes(launch, std::move(attributes));
    enqueue(stream, std::move(launch));
  } catch (const std::exception&) {
    if (stream.capture != nullptr) stream.capture->is_invalidated = true;
    throw;
  }
  static const bool kBlocks = is_switched_on("CUDA_LAUNCH_BLOCKING");
  if (kBlocks && stream.capture == nullptr) stream.synchronise();
}

template <bool kIsCooperative>
void launch_from_runtime(const void* function, Dim3 grid, Dim3 block, void** arguments,
                         size_t shared, Stream* stream) {
  launch_in(stream_of(stream), [&](LaunchAttributes& attributes) {
    if (kIsCooperative) attributes.set_cooperative();
    return make_launch(function, grid, block, shared, arguments);
  });
}

void launch_from_driver(const void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        Stream* stream, void** arguments, void** extra) {
  launch_in(stream_of(stream), [&](LaunchAttributes& /*attributes*/) {
    return make_launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared,
                       arguments, extra);
  });
}

void launch_cooperative(const void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        Stream* stream, void** arguments) {
  launch_from_runtime<true>(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                            arguments, shared, stream);
}

/// The driver's and the runtime's configurations are laid out alike.
void launch_configured(const CUlaunchConfig* given, const void* function, void** arguments,
                       void** extra) {
  const CUlaunchConfig& config = at(given);
  Stream& stream = stream_of(config.hStream);
  require(config.numAttrs == 0 || config.attrs != nullptr);
  // These events may fire before the kernel ends, but need not.
  std::vector<Event*> to_record;
  launch_in(stream, [&](LaunchAttributes& attributes) {
    for (const auto& [id, padding, value] : std::span(config.attrs, config.numAttrs)) {
      attributes.set(LaunchAttributes::Owner::Launch, id, value);
      if (id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT &&
          id != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
        continue;
      Event& event = Events::get(value.programmaticEvent.event);
      require((event.flags & CU_EVENT_DISABLE_TIMING) != 0, CUDA_ERROR_NOT_SUPPORTED);
      require(value.programmaticEvent.flags == 0, CUDA_ERROR_ILLEGAL_STATE);
      to_record.push_back(&event);
    }
    return make_launch(function, {config.gridDimX, config.gridDimY, config.gridDimZ},
                       {config.blockDimX, config.blockDimY, config.blockDimZ},
                       config.sharedMemBytes, arguments, extra);
  });
  for (Event* event : to_record) record_event(event, stream, 0);
}

void launch_configured_from_runtime(const CUlaunchConfig* config, const void* function,
                                    void** arguments) {
  static_assert(offsetof(CUlaunchConfig, numAttrs) == offsetof(cudaLaunchConfig_t, numAttrs));
  launch_configured(config, function, arguments, nullptr);
}

/// What `<<<...>>>` holds while the launch's arguments, which may launch too, are evaluated.
struct Configuration {
  Dim3 grid;
  Dim3 block;
  size_t shared;
  void* stream;
};

std::vector<Configuration>& configurations() {
  thread_local auto* const stack = new std::vector<Configuration>;
  return *stack;
}

unsigned push_configuration(Dim3 grid, Dim3 block, size_t shared, void* stream) {
  configurations().push_back({grid, block, shared, stream});
  return 0;
}

int pop_configuration(Dim3* grid, Dim3* block, size_t* shared, void** stream) {
  if (configurations().empty()) return last_runtime_status() = cudaErrorMissingConfiguration;
  const Configuration& top = configurations().back();
  std::tie(*grid, *block, *shared, *stream) = std::tie(top.grid, top.block, top.shared, top.stream);
  configurations().pop_back();
  return 0;
}

const Bindings kBindings{
    bind<launch_from_runtime<false>>(API(cudaLaunchKernel), "__cudaLaunchKernel"),
    bind<launch_from_runtime<true>>(API(cudaLaunchCooperativeKernel)),
    bind<launch_from_driver>(API(cuLaunchKernel)),
    bind<launch_cooperative>(API(cuLaunchCooperativeKernel)),
    bind<launch_configured>(API(cuLaunchKernelEx)),
    bind<launch_configured_from_runtime>(API(cudaLaunchKernelExC)),
    bind_unguarded(push_configuration, "__cudaPushCallConfiguration"),
    bind_unguarded(pop_configuration, "__cudaPopCallConfiguration"),
};

}  // namespace

KernelOperation make_launch(const void* handle, Dim3 grid, Dim3 block, size_t dynamic_shared,
                            void** arguments, void** extra) {
  const device::Function& function = function_of(handle);
  function.require_runnable();
  device::KernelCall call{.function = {function.module().shared_from_this(), &function},
                          .grid = grid,
                          .block = block,
                          .dynamic_shared = Bytes(dynamic_shared),
                          .limits = kernel_limits()};
  refuse_if(objection_to(call), function);
  call.parameters = pack_parameters(function, arguments, extra);
  // A launch that needs to be given its cluster is refused only when its attributes are known.
  if (required_cluster(function)) refuse_if(settle_cluster(call, std::nullopt), function);
  return {std::move(call), handle};
}

void apply_attributes(KernelOperation& launch, LaunchAttributes attributes) {
  if (attributes.is_cooperative()) check_cooperative(launch.call);
  refuse_if(settle_cluster(launch.call, attributes.cluster()), *launch.call.function);
  launch.call.may_start_early = attributes.may_start_early();
  launch.call.cooperative = attributes.is_cooperative();
  launch.attributes = std::move(attributes);
}

}  // namespace warpglass::api
