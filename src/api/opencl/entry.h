#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "api/opencl/object.h"

// Turns plain C++ functions into API functions: `entry<body>` takes the lock and reports a Failure
// in the way that the function's result allows.

namespace warpglass::api::opencl {

/// `enqueues` says that a failure leaves some of the program's work undone.
cl_int run_entry(const std::function<void()>& body, bool enqueues = false);

/// The answer to a clGet*Info query.
class Info {
 public:
  // NOLINTBEGIN(bugprone-sizeof-expression): some answers are handles.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  Info(const T& value) : bytes_(reinterpret_cast<const char*>(&value), sizeof(T)) {}
  template <class T>
  Info(const std::vector<T>& values)
      : bytes_(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)) {}
  // NOLINTEND(bugprone-sizeof-expression)
  Info(const std::string& text) : bytes_(text + '\0') {}

  void deliver(size_t size, void* value, size_t* actual_size) const {
    require(value == nullptr || size >= bytes_.size());
    if (value != nullptr) std::memcpy(value, bytes_.data(), bytes_.size());
    if (actual_size != nullptr) *actual_size = bytes_.size();
  }

 private:
  std::string bytes_;
};

[[noreturn]] inline void unknown_query() { throw Failure{CL_INVALID_VALUE}; }

template <auto kBody>
struct Entry;

template <class... Args, void (*kBody)(Args...)>
struct Entry<kBody> {
  static cl_int call(Args... args) {
    // Only a command has an event to return.
    return run_entry([&] { kBody(args...); }, (std::is_same_v<Args, cl_event*> || ...));
  }
};

template <class... Args, Info (*kBody)(Args...)>
struct Entry<kBody> {
  static cl_int call(Args... args, size_t size, void* value, size_t* actual_size) {
    return run_entry([&] { kBody(args...).deliver(size, value, actual_size); });
  }
};

template <class Made, class... Args, Made* (*kBody)(Args...)>
struct Entry<kBody> {
  static Made* call(Args... args, cl_int* status) {
    Made* made = nullptr;
    const cl_int outcome = run_entry([&] { made = kBody(args...); });
    if (status != nullptr) *status = outcome;
    return made;
  }
};

template <auto kBody>
inline constexpr auto entry = Entry<kBody>::call;

/// Copies a list of names and values that ends in zero, with its end. A name may appear only once.
template <class Property, class Accept>
std::vector<Property> read_properties(const Property* list, cl_int status, const Accept& accept) {
  std::vector<Property> copy;
  for (; list != nullptr && *list != 0; list += 2) {
    for (size_t i = 0; i < copy.size(); i += 2) require(copy[i] != list[0], status);
    require(accept(list[0], list[1]), status);
    copy.insert(copy.end(), list, list + 2);
  }
  if (list != nullptr) copy.push_back(0);
  return copy;
}

// Each file fills in its own part of the table.
void add_platform_entries(cl_icd_dispatch& table);
void add_context_entries(cl_icd_dispatch& table);
void add_queue_entries(cl_icd_dispatch& table);
void add_buffer_entries(cl_icd_dispatch& table);
void add_image_entries(cl_icd_dispatch& table);
void add_transfer_entries(cl_icd_dispatch& table);
void add_program_entries(cl_icd_dispatch& table);
void add_kernel_entries(cl_icd_dispatch& table);

}  // namespace warpglass::api::opencl
