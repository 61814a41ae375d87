#include "api/cuda/context.h"

#include <pthread.h>

#include <algorithm>
#include <span>

#include "api/cuda/code/library.h"
#include "api/cuda/memory/pool.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"
#include "api/entry/function_stores.h"
#include "api/nccl/open_groups.h"
#include "api/visible_devices.h"
#include "check/host/host_function.h"
#include "guest/heap.h"

namespace warpglass::api {
namespace {

constexpr int kOlderRuntimeVersion = 12090;

using Contexts = Registry<Context, CUDA_ERROR_INVALID_CONTEXT>;

/// What the driver keeps for each device.
struct DeviceState {
  Context* primary = nullptr;
  unsigned primary_retains = 0;
  bool runtime_holds_primary = false;
  int sticky_status = 0;  ///< Of a fault that a wait has come upon.
};

std::array<DeviceState, exec::kMostDevices> states;
std::array<unsigned, exec::kMostDevices> visible_devices;  ///< Their indices, by ordinal.
int visible_count = 0;
unsigned default_device = 0;  ///< For a thread that has chosen none.
bool is_initialised = false;
bool is_forked_child = false;  ///< Of a process that had initialised the driver.
thread_local bool is_in_host_function = false;

/// A plain array, which stays usable in the destructors of a thread's other variables.
struct ContextStack {
  static constexpr size_t kDepth = 256;

  std::array<Context*, kDepth> entries;
  size_t size;

  Context* top() const { return size > 0 ? entries[size - 1] : nullptr; }
  void push(Context* context) {
    require(size < kDepth, CUDA_ERROR_OUT_OF_MEMORY);
    entries[size++] = context;
  }
};
thread_local ContextStack stack;

Context* primary(unsigned device) {
  Context*& context = states[device].primary;
  if (context == nullptr) {
    context = Contexts::create(device);
    context->is_active = false;
  }
  return context;
}

void select_current_device() {
  if (device_count() == 1) return;
  selected_device() = Contexts::contains(stack.top()) ? stack.top()->device : default_device;
}

/// No context can be made after a fault, not even by a reset.
void require_usable_device(unsigned device) {
  if (states[device].sticky_status == 0) return;
  the_session().warn("a GPU cannot be used again after a fault, even if it is reset");
  refuse(CUDA_ERROR_DEVICE_UNAVAILABLE);
}

void activate_primary(unsigned device) {
  if (primary(device)->is_active) return;
  require_usable_device(device);
  primary(device)->is_active = true;
}

/// The driver lets only a few calls through from a host function, and from a forked child.
void require_permission() {
  const std::string& name = current_call().name;
  if (name == "cudaGetDeviceCount") return;
  if (is_forked_child) {
    the_session().warn(
        "CUDA cannot be used in a process that was forked after CUDA had been initialised");
    refuse(CUDA_ERROR_NOT_INITIALIZED);
  }
  if (!is_in_host_function || name.ends_with("EventQuery") || name == "cuStreamQuery" ||
      name.starts_with("cuEventDestroy") || name.ends_with("UserObjectRelease"))
    return;
  refuse(CUDA_ERROR_NOT_PERMITTED);
}

void prepare_driver(Needs needs) {
  select_current_device();
  if (needs == Needs::Nothing) return;
  require_permission();
  require(is_initialised, CUDA_ERROR_NOT_INITIALIZED);
  if (needs == Needs::Driver) return;
  // The driver's own threads start with a context.
  if (is_in_host_function && stack.top() == nullptr) stack.push(primary(default_device));
  require(stack.top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(Contexts::contains(stack.top()) && stack.top()->is_active,
          CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require_no_known_fault();
}

void initialise(unsigned flags) {
  require(flags == 0);
  require_permission();
  if (is_initialised) return;
  const std::vector<unsigned> visible = read_visible_devices();
  require(!visible.empty(), CUDA_ERROR_NO_DEVICE);
  std::ranges::copy(visible, visible_devices.begin());
  visible_count = static_cast<int>(visible.size());
  default_device = visible.front();
  start_sharing_heap();
  ::pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  is_initialised = true;
}

void hold_primary(unsigned device) {
  activate_primary(device);
  states[device].runtime_holds_primary = true;
}

void prepare_runtime(Needs needs) {
  if (needs != Needs::Nothing) initialise(0);
  if (needs == Needs::Context) {
    select_current_device();
    const unsigned device = selected_device();
    if (stack.top() == nullptr) stack.push(primary(device));
    if (stack.top() == primary(device)) hold_primary(device);
  }
  prepare_driver(needs);
}

int status_of(exec::FaultKind kind) {
  switch (kind) {
    case exec::FaultKind::IllegalAddress:
    case exec::FaultKind::StackOverflow: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case exec::FaultKind::MisalignedAddress: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case exec::FaultKind::IllegalInstruction: return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case exec::FaultKind::InvalidCall: return CUDA_ERROR_INVALID_PC;
    case exec::FaultKind::Assertion: return CUDA_ERROR_ASSERT;
    case exec::FaultKind::Deadlock: return CUDA_ERROR_LAUNCH_TIMEOUT;
    default: return CUDA_ERROR_LAUNCH_FAILED;
  }
}

void notice_fault(unsigned device) {
  const int status = states[device].sticky_status = fault_status(device);
  require(status == 0, status);
}

void wait_for_work_of(const Context& context) {
  if (Contexts::all().size() == 1) return the_device().synchronise();
  device::Stream host{.awaited = last_tasks_of(context)};
  the_device().synchronise(the_device().mark(host));
}

void release_resources(Context& context) {
  if (!context.is_active) return;
  wait_for_work_of(context);
  states[context.device].sticky_status = fault_status(context.device);
  destroy_streams_of(context);
  free_buffers_of(context);
  unload_modules_of(context);
  context.limits.clear();
  context.is_active = false;
  const auto uses_device = [&](const auto& entry) {
    return entry.second->is_active && entry.second->device == context.device;
  };
  if (std::ranges::none_of(Contexts::all(), uses_device)) device_at(context.device).reset();
}

void retain_primary(Context** context, int ordinal) {
  const unsigned device = device_index(ordinal);
  at(context) = primary(device);
  activate_primary(device);
  ++states[device].primary_retains;
}

void release_primary(int ordinal) {
  DeviceState& state = states[device_index(ordinal)];
  require(state.primary_retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--state.primary_retains == 0 && !state.runtime_holds_primary)
    release_resources(*state.primary);
}

void reset_primary(int ordinal) {
  Context& context = *primary(device_index(ordinal));
  release_resources(context);
  context.flags = 0;
  states[context.device].runtime_holds_primary = false;
}

void reset_device() { reset_primary(ordinal_of_device(selected_device())); }

void get_primary_state(int ordinal, unsigned* flags, int* is_active) {
  const Context& context = *primary(device_index(ordinal));
  at(flags) = context.flags;
  at(is_active) = context.is_active ? 1 : 0;
}

void set_flags(Context& context, unsigned flags) {
  require((flags & ~unsigned{CU_CTX_FLAGS_MASK}) == 0 &&
          std::popcount(flags & CU_CTX_SCHED_MASK) <= 1);
  context.flags = flags;
}

void set_primary_flags(int ordinal, unsigned flags) {
  require_device(ordinal);
  require((flags & CU_CTX_MAP_HOST) == 0);
  set_flags(*primary(device_index(ordinal)), flags);
}

void set_current_flags(unsigned flags) { set_flags(current_context(), flags); }
void get_flags(unsigned* flags) { at(flags) = current_context().flags; }

/// The runtime always maps host memory, and knows nothing of core dumps.
void set_device_flags(unsigned flags) {
  constexpr unsigned kIgnored =
      CU_CTX_MAP_HOST | CU_CTX_COREDUMP_ENABLE | CU_CTX_USER_COREDUMP_ENABLE;
  set_flags(current_context(), flags & ~kIgnored);
}

void get_device_flags(unsigned* flags) {
  const bool was_reset = stack.top() != nullptr && !current_context().is_active;
  at(flags) = current_context().flags | (was_reset ? 0 : cudaDeviceMapHost);
}

void initialise_device(int ordinal, unsigned device_flags, unsigned flags) {
  require_device(ordinal);
  if (flags == cudaInitDeviceFlagsAreValid)
    set_primary_flags(ordinal, device_flags & ~unsigned{cudaDeviceMapHost});
  hold_primary(device_index(ordinal));
}

void create(Context** context, unsigned flags, int ordinal) {
  const unsigned device = device_index(ordinal);
  require_usable_device(device);
  primary(device);  // It is to count among the contexts.
  auto made = std::make_shared<Context>(device);
  set_flags(*made, flags);
  at(context) = Contexts::add(std::move(made));
  stack.push(*context);
}

void create_with_affinity(Context** context, void* /*affinities*/, int count, unsigned flags,
                          int ordinal) {
  require(count == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  create(context, flags, ordinal);
}

void create_with_parameters(Context** context, const CUctxCreateParams* parameters, unsigned flags,
                            int ordinal) {
  const int affinities = parameters != nullptr ? parameters->numExecAffinityParams : 0;
  if (parameters != nullptr && parameters->cigParams != nullptr)
    fail<Unsupported>("a context cannot share its work with a graphics API");
  create_with_affinity(context, nullptr, affinities, flags, ordinal);
}

void destroy(Context* context) {
  require(context != nullptr);
  require(context != primary(Contexts::get(context).device), CUDA_ERROR_INVALID_CONTEXT);
  release_resources(*context);
  if (stack.top() == context) --stack.size;
  Contexts::remove(context);
}

void push(Context* context) { stack.push(&Contexts::get(&at(context))); }

void pop(Context** popped) {
  require(stack.top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  set_if_wanted(popped, stack.top());
  --stack.size;
}

void set_current(Context* context) {
  if (context != nullptr) Contexts::get(context);
  if (stack.size > 0) --stack.size;
  if (context != nullptr) stack.push(context);
}

void get_current(Context** context) { at(context) = stack.top(); }
void get_device(int* ordinal) { at(ordinal) = ordinal_of_device(selected_device()); }

void set_device(int ordinal) {
  const unsigned device = device_index(ordinal);
  hold_primary(device);
  set_current(primary(device));
}

void choose_device(int* ordinal, const cudaDeviceProp* wanted) {
  require(wanted != nullptr);
  at(ordinal) = 0;  // They are all alike.
}

void set_valid_devices(const int* ordinals, int count) {
  require(count == 0 || (count > 0 && count <= visible_count && ordinals != nullptr));
  for (const int ordinal : std::span(ordinals, count)) require_device(ordinal);
  default_device = device_index(count > 0 ? ordinals[0] : 0);
}

Context& given_or_current(Context* context) {
  return Contexts::get(context != nullptr ? context : stack.top());
}

void get_id(Context* context, uint64_t* id) { at(id) = given_or_current(context).id; }

void get_api_version(Context* context, unsigned* version) {
  constexpr unsigned kContextInterface = 3020;
  given_or_current(context);
  at(version) = kContextInterface;
}

void get_device_of(int* ordinal, Context* context) {
  at(ordinal) = ordinal_of_device(given_or_current(context).device);
}

void synchronise_given(Context* given) {
  const Context& context = given_or_current(given);
  for (const auto& stream : context.streams) stream->forbid_capture();
  forbid_while_capturing();
  nccl::warn_of_open_group(nullptr);
  wait_for_work_of(context);
  release_unused_pool_memory();
  notice_fault(context.device);
}

void synchronise_current() { synchronise_given(nullptr); }

void get_version(int* version) { at(version) = kApiVersion; }
void get_older_version(int* version) { at(version) = kOlderRuntimeVersion; }

/// Only cuLaunchGrid, which is refused, would use the shape. PyCUDA sets it all the same.
void set_block_shape(const void* function) { kernel_of(function); }

const Bindings kBindings{
    bind<initialise, Needs::Nothing>(API(cuInit)),
    bind<get_version, Needs::Nothing>(API(cuDriverGetVersion), API(cudaDriverGetVersion),
                                      API(cudaRuntimeGetVersion)),
    bind<get_older_version, Needs::Nothing>("cudaRuntimeGetVersion@12"),
    bind<retain_primary, Needs::Driver>(API(cuDevicePrimaryCtxRetain)),
    bind<release_primary, Needs::Driver>(API(cuDevicePrimaryCtxRelease),
                                         "cuDevicePrimaryCtxRelease"),
    bind<reset_primary, Needs::Driver>(API(cuDevicePrimaryCtxReset), "cuDevicePrimaryCtxReset"),
    bind<reset_device, Needs::Driver>(API(cudaDeviceReset), "cudaThreadExit"),
    bind<get_primary_state, Needs::Driver>(API(cuDevicePrimaryCtxGetState)),
    bind<set_primary_flags, Needs::Driver>(API(cuDevicePrimaryCtxSetFlags),
                                           "cuDevicePrimaryCtxSetFlags"),
    bind<set_current_flags>(API(cuCtxSetFlags)),
    bind<get_flags>(API(cuCtxGetFlags)),
    bind<set_device_flags, Needs::Driver>(API(cudaSetDeviceFlags)),
    bind<get_device_flags, Needs::Driver>(API(cudaGetDeviceFlags)),
    bind<create, Needs::Driver>("cuCtxCreate", "cuCtxCreate_v2"),
    bind<create_with_affinity, Needs::Driver>("cuCtxCreate_v3"),
    bind<create_with_parameters, Needs::Driver>(API(cuCtxCreate)),
    bind<destroy, Needs::Driver>(API(cuCtxDestroy), "cuCtxDestroy", "cuCtxDetach"),
    bind<push, Needs::Driver>(API(cuCtxPushCurrent), "cuCtxPushCurrent"),
    bind<pop, Needs::Driver>(API(cuCtxPopCurrent), "cuCtxPopCurrent"),
    bind<set_current, Needs::Driver>(API(cuCtxSetCurrent)),
    bind<get_current, Needs::Driver>(API(cuCtxGetCurrent)),
    bind<get_device>(API(cuCtxGetDevice)),
    bind<get_device, Needs::Driver>(API(cudaGetDevice)),
    bind<get_device_of, Needs::Driver>(API(cuCtxGetDevice_v2)),
    bind<choose_device, Needs::Driver>(API(cudaChooseDevice)),
    bind<set_valid_devices, Needs::Driver>(API(cudaSetValidDevices)),
    bind<set_device, Needs::Driver>(API(cudaSetDevice)),
    bind<initialise_device, Needs::Driver>(API(cudaInitDevice)),
    bind<get_id, Needs::Driver>(API(cuCtxGetId)),
    bind<get_api_version, Needs::Driver>(API(cuCtxGetApiVersion)),
    bind<synchronise_current>(API(cuCtxSynchronize), API(cudaDeviceSynchronize),
                              "cudaThreadSynchronize"),
    bind<synchronise_given, Needs::Driver>(API(cuCtxSynchronize_v2)),
    bind<set_block_shape>("cuFuncSetBlockShape"),
};

}  // namespace

const Face kDriverFace{prepare_driver,
                       [] { return status_of_exception(CUDA_ERROR_NOT_SUPPORTED); }};

const Face kRuntimeFace{prepare_runtime, [] {
                          const int status = status_of_exception(cudaErrorNotSupported);
                          if (status != cudaErrorNotReady) last_runtime_status() = status;
                          return status;
                        }};

Context::Context(unsigned device) : device(device) {
  static uint64_t contexts_made = 0;
  id = ++contexts_made;
}

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

Context& current_context() {
  return stack.top() != nullptr ? Contexts::get(stack.top()) : *primary(default_device);
}

Context& primary_context(unsigned device) { return *primary(device); }

OnDevice::OnDevice(unsigned device) {
  if (device == earlier_device_) return;
  hold_primary(device);
  stack.push(primary(device));
  has_pushed_ = true;
  selected_device() = device;
}

OnDevice::~OnDevice() {
  if (has_pushed_) --stack.size;
  selected_device() = earlier_device_;
}

int visible_device_count() { return visible_count; }

unsigned device_index(int ordinal) {
  require(ordinal >= 0 && ordinal < visible_count, CUDA_ERROR_INVALID_DEVICE);
  return visible_devices[ordinal];
}

int ordinal_of_device(unsigned index) {
  for (int ordinal = 0; ordinal < visible_count; ++ordinal) {
    if (visible_devices[ordinal] == index) return ordinal;
  }
  return CU_DEVICE_INVALID;
}

void synchronise(device::TaskRef task, unsigned device) {
  the_device().synchronise(std::move(task));
  notice_fault(device);
}

void synchronise() {
  wait_for_work_of(current_context());
  notice_fault(selected_device());
}

void synchronise_users_of(const exec::Allocation& allocation) {
  device::Stream host;
  for (const auto& [handle, context] : Contexts::all()) {
    if (context->device == selected_device() ||
        device_at(context->device).memory().rights_to(allocation) == exec::Rights::None)
      continue;
    std::ranges::copy(last_tasks_of(*context), std::back_inserter(host.awaited));
  }
  if (!host.awaited.empty()) the_device().synchronise(the_device().mark(host));
  synchronise();
}

int fault_status(unsigned device) {
  const std::optional<exec::FaultKind> kind = device_at(device).fault();
  return kind ? status_of(*kind) : CUDA_SUCCESS;
}

void forget_fault() {
  the_system().forget_fault();
  for (DeviceState& state : states) state.sticky_status = 0;
}

void require_no_known_fault() {
  const int status = states[selected_device()].sticky_status;
  require(status == 0, status);
}

void call_program(device::Stream& queue, std::function<void()> function, const void* entry) {
  const check::StoreForms* stores =
      entry != nullptr && the_device().is_checked() ? stores_of(entry) : nullptr;
  the_device().call_host(
      queue,
      [function = std::move(function), stores] {
        is_in_host_function = true;
        stores != nullptr ? check::HostFunction::run(*stores, function) : function();
        is_in_host_function = false;
      },
      stores != nullptr);
}

}  // namespace warpglass::api
