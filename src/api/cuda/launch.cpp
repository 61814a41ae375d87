#include <fmt/core.h>

#include <cstring>
#include <span>

#include "api/cuda/attributes.h"
#include "api/cuda/code/library.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"
#include "api/entry/entry_points.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

using exec::Dim3;

std::string text_of(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

[[noreturn]] void refuse_launch(const device::Function& function, int status,
                                const std::string& why) {
  refuse(status, fmt::format("{} was not launched: {}",
                             plain_function_name(function.kernel().name()), why));
}

int bad_configuration() {
  const bool has_own_status =
      called_through_runtime() && current_call().toolkit == kPreviousToolkit;
  return has_own_status ? cudaErrorInvalidConfiguration : cudaErrorInvalidValue;
}

void check_size(const device::Function& function, const char* what, Dim3 size, Dim3 largest) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (size[axis] >= 1 && size[axis] <= largest[axis]) continue;
    refuse_launch(function, bad_configuration(),
                  fmt::format("its {} is {}, and {} allows from (1, 1, 1) to {}", what,
                              text_of(size), the_gpu().name, text_of(largest)));
  }
}

void check_block(const device::Function& function, Dim3 block) {
  const gpu::Limits& limits = the_gpu().limits;
  const ptx::Function& entry = function.kernel().entry();
  check_size(function, "block", block,
             {limits.threads_per_block, limits.threads_per_block, limits.block_depth});
  if (block.count() > limits.threads_per_block) {
    refuse_launch(function, bad_configuration(),
                  fmt::format("its block {} has {} threads, and {} allows {}", text_of(block),
                              block.count(), the_gpu().name, limits.threads_per_block));
  }
  if (const auto& size = entry.required_threads) {
    const Dim3 required{(*size)[0], (*size)[1], (*size)[2]};
    if (block == required) return;
    refuse_launch(function, CUDA_ERROR_INVALID_VALUE,
                  fmt::format("its block is {}, and it was compiled for {}", text_of(block),
                              text_of(required)));
  }
  if (function.allows_block(block.count())) return;
  const std::string cause =
      entry.max_threads ? "its __launch_bounds__ allow"
                        : fmt::format("its {} registers a thread allow", function.registers());
  refuse_launch(function,
                entry.max_threads ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                fmt::format("its block has {} threads, and {} {}", block.count(), cause,
                            function.max_threads()));
}

void check_shared(const device::Function& function, Bytes dynamic) {
  const Bytes most(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  const Bytes fixed = function.kernel().static_shared();
  if (dynamic > most || fixed + dynamic > most) {
    refuse_launch(function, CUDA_ERROR_INVALID_VALUE,
                  fmt::format("it needs {} bytes of shared memory a block, and {} allows {}",
                              (fixed + dynamic).count(), the_gpu().name, most.count()));
  }
  if (dynamic <= function.attributes.max_dynamic_shared) return;
  refuse_launch(function, CUDA_ERROR_INVALID_VALUE,
                fmt::format("it asks for {} bytes of dynamic shared memory and may have {}; raise "
                            "that with cudaFuncAttributeMaxDynamicSharedMemorySize",
                            dynamic.count(), function.attributes.max_dynamic_shared.count()));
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
  const auto most_rows =
      static_cast<uint32_t>(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y));
  check_size(function, "grid", grid, {INT32_MAX, most_rows, most_rows});
  check_block(function, block);
  if (function.kernel().entry().required_cluster || function.kernel().entry().grid_counts_clusters)
    fail<Unsupported>("thread block clusters are not supported");
  check_shared(function, Bytes(dynamic_shared));
  return {{.function = {function.module().shared_from_this(), &function},
           .grid = grid,
           .block = block,
           .dynamic_shared = Bytes(dynamic_shared),
           .parameters = pack_parameters(function, arguments, extra),
           .stack_limit = stack_limit()},
          handle};
}

void apply_attributes(KernelOperation& launch, LaunchAttributes attributes) {
  if (attributes.is_cooperative()) check_cooperative(launch.call);
  launch.call.cooperative = attributes.is_cooperative();
  launch.attributes = std::move(attributes);
}

}  // namespace warpglass::api
