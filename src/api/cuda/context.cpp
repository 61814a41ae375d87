#include "api/cuda/context.h"

#include <pthread.h>

#include <algorithm>
#include <span>

#include "api/cuda/code/library.h"
#include "api/cuda/memory/pool.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"
#include "api/entry/quiet_function.h"
#include "guest/heap.h"

namespace warpglass::api {
namespace {

constexpr int kOlderRuntimeVersion = 12090;

using Contexts = Registry<Context, CUDA_ERROR_INVALID_CONTEXT>;

bool is_initialised = false;
unsigned primary_retains = 0;
bool runtime_holds_primary = false;
int sticky_status = 0;         ///< Of a fault that a wait has come upon.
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

Context* primary() {
  static Context* const context = [] {
    Context* made = Contexts::create();
    made->is_active = false;
    return made;
  }();
  return context;
}

/// No context can be made after a fault, not even by a reset.
void require_usable_device() {
  if (sticky_status == 0) return;
  the_session().warn("a GPU cannot be used again after a fault, even if it is reset");
  refuse(CUDA_ERROR_DEVICE_UNAVAILABLE);
}

void activate_primary() {
  if (primary()->is_active) return;
  require_usable_device();
  primary()->is_active = true;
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
  if (needs == Needs::Nothing) return;
  require_permission();
  require(is_initialised, CUDA_ERROR_NOT_INITIALIZED);
  if (needs == Needs::Driver) return;
  // The driver's own threads start with a context.
  if (is_in_host_function && stack.top() == nullptr) stack.push(primary());
  require(stack.top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(Contexts::contains(stack.top()) && stack.top()->is_active,
          CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require_no_known_fault();
}

/// CUDA_VISIBLE_DEVICES hides the device unless its first entry names it.
void initialise(unsigned flags) {
  require(flags == 0);
  require_permission();
  if (is_initialised) return;
  if (const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES")) {
    const std::string_view list = chosen;
    require(list.starts_with('0') || list.starts_with("GPU-"), CUDA_ERROR_NO_DEVICE);
  }
  start_sharing_heap();
  ::pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  is_initialised = true;
}

void hold_primary() {
  activate_primary();
  runtime_holds_primary = true;
}

void prepare_runtime(Needs needs) {
  if (needs != Needs::Nothing) initialise(0);
  if (needs == Needs::Context) {
    if (stack.top() == nullptr) stack.push(primary());
    if (stack.top() == primary()) hold_primary();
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

void notice_fault() {
  sticky_status = fault_status();
  require_no_known_fault();
}

void wait_for_work_of(const Context& context) {
  if (Contexts::all().size() == 1) return the_device().synchronise();
  device::Stream host{.awaited = last_tasks_of(context)};
  the_device().synchronise(the_device().mark(host));
}

void release_resources(Context& context) {
  if (!context.is_active) return;
  wait_for_work_of(context);
  sticky_status = fault_status();
  destroy_streams_of(context);
  free_buffers_of(context);
  unload_modules_of(context);
  context.limits.clear();
  context.is_active = false;
  const auto is_active = [](const auto& entry) { return entry.second->is_active; };
  if (std::ranges::none_of(Contexts::all(), is_active)) the_device().reset();
}

void retain_primary(Context** context, int ordinal) {
  require_device(ordinal);
  at(context) = primary();
  activate_primary();
  ++primary_retains;
}

void release_primary(int ordinal) {
  require_device(ordinal);
  require(primary_retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--primary_retains == 0 && !runtime_holds_primary) release_resources(*primary());
}

void reset_primary(int ordinal) {
  require_device(ordinal);
  release_resources(*primary());
  primary()->flags = 0;
  runtime_holds_primary = false;
}

void reset_device() { reset_primary(0); }

void get_primary_state(int ordinal, unsigned* flags, int* is_active) {
  require_device(ordinal);
  at(flags) = primary()->flags;
  at(is_active) = primary()->is_active ? 1 : 0;
}

void set_flags(Context& context, unsigned flags) {
  require((flags & ~unsigned{CU_CTX_FLAGS_MASK}) == 0 &&
          std::popcount(flags & CU_CTX_SCHED_MASK) <= 1);
  context.flags = flags;
}

void set_primary_flags(int ordinal, unsigned flags) {
  require_device(ordinal);
  require((flags & CU_CTX_MAP_HOST) == 0);
  set_flags(*primary(), flags);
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
  hold_primary();
}

void create(Context** context, unsigned flags, int ordinal) {
  require_device(ordinal);
  require_usable_device();
  primary();  // It is to count among the contexts.
  auto made = std::make_shared<Context>();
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
  require(context != primary(), CUDA_ERROR_INVALID_CONTEXT);
  release_resources(Contexts::get(context));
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
void get_device(int* ordinal) { at(ordinal) = 0; }

void set_device(int ordinal) {
  require_device(ordinal);
  hold_primary();
  set_current(primary());
}

void choose_device(int* ordinal, const cudaDeviceProp* wanted) {
  require(wanted != nullptr);
  get_device(ordinal);
}

void set_valid_devices(const int* ordinals, int count) {
  require(count == 0 || (count == 1 && ordinals != nullptr));
  for (const int ordinal : std::span(ordinals, count)) require_device(ordinal);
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
  given_or_current(context);
  get_device(ordinal);
}

void synchronise_given(Context* given) {
  const Context& context = given_or_current(given);
  for (const auto& stream : context.streams) stream->forbid_capture();
  forbid_while_capturing();
  wait_for_work_of(context);
  release_unused_pool_memory();
  notice_fault();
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

Context::Context() {
  static uint64_t contexts_made = 0;
  id = ++contexts_made;
}

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

Context& current_context() {
  return stack.top() != nullptr ? Contexts::get(stack.top()) : *primary();
}

void synchronise(device::TaskRef task) {
  the_device().synchronise(std::move(task));
  notice_fault();
}

void synchronise() {
  wait_for_work_of(current_context());
  notice_fault();
}

int fault_status() {
  const std::optional<exec::FaultKind> kind = the_device().fault();
  return kind ? status_of(*kind) : CUDA_SUCCESS;
}

void forget_fault() {
  the_system().forget_fault();
  sticky_status = 0;
}

void require_no_known_fault() { require(sticky_status == 0, sticky_status); }

void call_program(device::Stream& queue, std::function<void()> function, const void* entry) {
  const bool quiet = entry != nullptr && the_device().is_checked() && is_quiet(entry);
  the_device().call_host(
      queue,
      [function = std::move(function)] {
        is_in_host_function = true;
        function();
        is_in_host_function = false;
      },
      quiet);
}

}  // namespace warpglass::api
