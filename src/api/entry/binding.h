#pragma once

#include <array>
#include <initializer_list>
#include <type_traits>

#include "api/entry/call.h"

// An API function's body is a plain function that returns nothing and throws on failure. Each file
// ends with the table of the names that its bodies answer to:
//
//   const Bindings kBindings{bind<destroy_event>(API(cuEventDestroy), API(cudaEventDestroy))};

namespace warpglass::api {

/// A name together with the signature that NVIDIA's header gives it.
template <class Signature>
struct Declared {
  const char* name;
};

#define WARPGLASS_SYMBOL_TEXT(symbol) #symbol
/// Names a function as the header does; its macros add suffixes such as _v2. A name that the
/// header lacks is given as a string, ending in "@12" if only that toolkit gives it this meaning.
/// As in a shell, the string "cublas{S,D}dot" stands for two names.
#define API(function) \
  ::warpglass::api::Declared<decltype(function)> { WARPGLASS_SYMBOL_TEXT(function) }

struct Binding {
  static constexpr size_t kMostNames = 6;

  void* body;
  Needs needs;
  std::array<const char*, kMostNames> names;
};

/// Define one at namespace scope to add its functions to the API.
struct Bindings {
  Bindings(std::initializer_list<Binding> bindings);
};

namespace detail {

template <auto Body>
struct Guarded;

template <class... Parameters, void (*Body)(Parameters...)>
struct Guarded<Body> {
  static int call(Parameters... arguments) {
    auto body = [&] { Body(arguments...); };
    return run_guarded([](void* context) { (*static_cast<decltype(body)*>(context))(); }, &body);
  }

  /// The body may leave out trailing parameters and use its own types, but of the same sizes.
  template <class Status, class... Expected>
  static const char* name_of(Declared<Status(Expected...)> function) {
    static_assert(fits({sizeof(Expected)...}), "the body does not match the header's declaration");
    return function.name;
  }

  static const char* name_of(const char* name) { return name; }

  static constexpr bool fits(std::initializer_list<size_t> expected_sizes) {
    [[maybe_unused]] const size_t* expected = expected_sizes.begin();
    return sizeof...(Parameters) <= expected_sizes.size() &&
           ((sizeof(Parameters) == *expected++) && ...);
  }
};

}  // namespace detail

template <auto Body, Needs kNeeds = Needs::Context, class... Names>
Binding bind(Names... names) {
  using Guarded = detail::Guarded<Body>;
  return {reinterpret_cast<void*>(&Guarded::call), kNeeds, {Guarded::name_of(names)...}};
}

/// A size that is an `int`, but has 64 bits in the functions whose names end in _64.
using Size = long;
/// One that always has 64 bits.
using Stride = long long;

inline bool has_wide_sizes() { return current_call().name.ends_with("_64"); }

namespace detail {

template <auto Body>
struct Sized;

template <class... Parameters, void (*Body)(Parameters...)>
struct Sized<Body> {
  static Size narrowed(Size size) { return has_wide_sizes() ? size : static_cast<int>(size); }
  static auto narrowed(auto other) { return other; }
  static void call(Parameters... arguments) { Body(narrowed(arguments)...); }
};

}  // namespace detail

/// For a body with parameters of type `Size`.
template <auto Body, class... Names>
Binding bind_sized(Names... names) {
  return bind<detail::Sized<Body>::call>(names...);
}

/// For the few functions that return something other than a status. They must not throw.
template <class Function>
Binding bind_unguarded(Function* body, const char* name) {
  return {reinterpret_cast<void*>(body), Needs::Nothing, {name}};
}

}  // namespace warpglass::api
