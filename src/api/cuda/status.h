#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <exception>
#include <string>

#include "api/entry/call.h"

namespace warpglass::api {

/// An API's own way of saying no. The driver and the runtime share most of their numbers.
struct Refusal : std::exception {
  explicit Refusal(int status) : status(status) {}
  int status;
};

[[noreturn]] void refuse(int status);

/// Also tells the user why, since so many programs never look at a status.
[[noreturn]] void refuse(int status, const std::string& why);

/// For a pointer that the call cannot use, which `check` reports as a finding.
[[noreturn]] void refuse_pointer(CUdeviceptr address, const std::string& why);

inline void require(bool condition, int status = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) refuse(status);
}

/// For the cases in which the two libraries disagree.
inline int status_for(CUresult driver, cudaError_t runtime) {
  return called_through_runtime() ? int{runtime} : int{driver};
}

/// What a required pointer argument points to.
template <class Value>
Value& at(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

template <class Value, class Given>
void set_if_wanted(Value* pointer, const Given& value) {
  if (pointer != nullptr) *pointer = value;
}

/// The status of the exception being handled. One of Warpglass's own is reported to the user and
/// becomes `unsupported`.
int status_of_exception(int unsupported);

/// What `cudaGetErrorName` and `cudaGetErrorString` say.
const char* runtime_name(int status);
const char* runtime_words(int status);

/// What `cudaGetLastError` is to return on this thread.
int& last_runtime_status();

}  // namespace warpglass::api
