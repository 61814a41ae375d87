#include "api/cuda/status.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>
#include <utility>

#include "api/entry/binding.h"
#include "api/entry/libraries.h"
#include "api/entry/refused_work.h"
#include "api/system.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

struct Text {
  int status;
  const char* text;
};

#define WARPGLASS_NAME(name) {name, #name},
constexpr Text kDriverNames[] = {
#include "driver_statuses.inc"
};
constexpr Text kRuntimeNames[] = {
#include "runtime_statuses.inc"
};

// Programs and their tests match these words, so they are the ones that NVIDIA's libraries give.
constexpr Text kSharedWords[] = {
    {cudaSuccess, "no error"},
    {cudaErrorInvalidValue, "invalid argument"},
    {cudaErrorMemoryAllocation, "out of memory"},
    {cudaErrorInitializationError, "initialization error"},
    {cudaErrorCudartUnloading, "driver shutting down"},
    {cudaErrorInvalidConfiguration, "invalid configuration argument"},
    {cudaErrorInvalidPitchValue, "invalid pitch argument"},
    {cudaErrorInvalidSymbol, "invalid device symbol"},
    {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {cudaErrorInvalidFilterSetting, "linear filtering not supported for non-float type"},
    {cudaErrorInvalidNormSetting, "read as normalized float not supported for data type"},
    {cudaErrorNoDevice, "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "invalid device ordinal"},
    {cudaErrorInvalidKernelImage, "device kernel image is invalid"},
    {cudaErrorDeviceUninitialized, "invalid device context"},
    {cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"},
    {cudaErrorUnsupportedLimit, "limit is not supported on this architecture"},
    {cudaErrorInvalidPtx, "a PTX JIT compilation failed"},
    {cudaErrorIllegalState, "the operation cannot be performed in the present state"},
    {cudaErrorSymbolNotFound, "named symbol not found"},
    {cudaErrorNotReady, "device not ready"},
    {cudaErrorIllegalAddress, "an illegal memory access was encountered"},
    {cudaErrorLaunchOutOfResources, "too many resources requested for launch"},
    {cudaErrorLaunchTimeout, "the launch timed out and was terminated"},
    {cudaErrorPeerAccessNotEnabled, "peer access has not been enabled"},
    {cudaErrorAssert, "device-side assert triggered"},
    {cudaErrorHostMemoryAlreadyRegistered,
     "part or all of the requested memory range is already mapped"},
    {cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"},
    {cudaErrorIllegalInstruction, "an illegal instruction was encountered"},
    {cudaErrorInvalidPc, "invalid program counter"},
    {cudaErrorLaunchFailure, "unspecified launch failure"},
    {cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"},
    {cudaErrorNotPermitted, "operation not permitted"},
    {cudaErrorNotSupported, "operation not supported"},
    {cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"},
    {cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"},
    {cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"},
    {cudaErrorUnknown, "unknown error"},
};

const char* find_text(std::span<const Text> table, int status) {
  const auto found = std::ranges::find(table, status, &Text::status);
  return found != table.end() ? found->text : nullptr;
}

/// Any other status reads as its name: cudaErrorMisalignedAddress is "misaligned address".
const char* words_of(int status) {
  if (const char* words = find_text(kSharedWords, status)) return words;
  const char* name = find_text(kRuntimeNames, status);
  if (name == nullptr) return nullptr;
  static auto& mutex = *new std::mutex;
  static auto& spelled = *new std::map<int, std::string>;
  const std::lock_guard lock(mutex);
  std::string& words = spelled[status];
  if (!words.empty()) return words.c_str();
  for (const char letter : std::string_view(name).substr(sizeof "cudaError" - 1)) {
    if (std::isupper(letter) != 0 && !words.empty()) words += ' ';
    words += static_cast<char>(std::tolower(letter));
  }
  return words.c_str();
}

const char* or_unrecognised(const char* text) {
  return text != nullptr ? text : "unrecognized error code";
}

void driver_name(int status, const char** name) {
  at(name) = find_text(kDriverNames, status);
  require(*name != nullptr);
}

void driver_words(int status, const char** words) {
  driver_name(status, words);
  if (const char* known = words_of(status)) *words = known;
}

int peek_at_last_status() {
  note_last_error_read(last_runtime_status());
  return last_runtime_status();
}

int take_last_status() {
  note_last_error_read(last_runtime_status());
  return std::exchange(last_runtime_status(), 0);
}

/// A refusal that `check` has made a finding of already.
struct ReportedRefusal : Refusal {
  using Refusal::Refusal;
};

/// Whether a call launches, copies, fills or computes, or puts such work in order.
bool asks_for_work(const Call& call) {
  const auto mentions = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(
        words, [&](const char* word) { return call.name.find(word) != std::string::npos; });
  };
  if (is_library_face(call.face)) {
    return mentions({"etVector", "etMatrix"}) ||
           !mentions({"Create", "Destroy", "Get", "Set", "Init", "Plan", "Finalize", "_bufferSize",
                      "cupti"});
  }
  return mentions(
             {"Launch", "Memcpy", "Memset", "AddKernelNode", "EventRecord", "StreamWaitEvent"}) &&
         !mentions({"GetParams", "NodeGetEvent"});
}

void note_refusal(int status) {
  const Call& call = current_call();
  // What a capture refuses, its end reports again.
  const bool is_of_capture =
      status >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && status <= CUDA_ERROR_CAPTURED_EVENT;
  if (!asks_for_work(call) || is_of_capture) return;
  const bool is_triple_chevron = call.name.starts_with("__cudaLaunchKernel");
  const char* name = find_text(
      call.face == &kDriverFace ? std::span<const Text>(kDriverNames) : kRuntimeNames, status);
  note_refused_work(
      {.call = is_triple_chevron ? "a launch" : call.name,
       .status = status,
       .status_name = name != nullptr && !is_library_face(call.face) ? name : "an error",
       .returns_status = !is_triple_chevron,
       .is_last_error = call.face == &kRuntimeFace});
}

const Bindings kBindings{
    bind<driver_name, Needs::Nothing>(API(cuGetErrorName)),
    bind<driver_words, Needs::Nothing>(API(cuGetErrorString)),
    bind_unguarded(runtime_name, "cudaGetErrorName"),
    bind_unguarded(runtime_words, "cudaGetErrorString"),
    bind_unguarded(peek_at_last_status, "cudaPeekAtLastError"),
    bind_unguarded(take_last_status, "cudaGetLastError"),
};

}  // namespace

const char* runtime_name(int status) { return or_unrecognised(find_text(kRuntimeNames, status)); }
const char* runtime_words(int status) { return or_unrecognised(words_of(status)); }

void refuse(int status) { throw Refusal(status); }

void refuse(int status, const std::string& why) {
  the_session().report_problem(device::Outcome::Failed, why);
  refuse(status);
}

void refuse_pointer(CUdeviceptr address, const std::string& why) {
  if (!the_device().runner().report_bad_pointer(address, current_call().name, why))
    refuse(CUDA_ERROR_INVALID_VALUE, why);
  throw ReportedRefusal(CUDA_ERROR_INVALID_VALUE);
}

int& last_runtime_status() {
  thread_local int status = 0;
  return status;
}

int status_of_exception(int unsupported) {
  try {
    throw;
  } catch (const ReportedRefusal& refusal) {
    return refusal.status;
  } catch (const Refusal& refusal) {
    note_refusal(refusal.status);
    return refusal.status;
  } catch (const std::exception& error) {
    the_session().report_problem(device::Outcome::Unsupported, error.what());
    return unsupported;
  }
}

}  // namespace warpglass::api
