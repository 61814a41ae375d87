#pragma once

namespace warpglass::api {

/// Calls `body(context)`, which must not throw, on a large stack of Warpglass's own, since a
/// program may call the API from a fiber with a few KiB. It also has a floating-point
/// environment of its own. It needs the system's mutex.
void call_on_own_stack(void (*body)(void*), void* context);

template <class Body>
void call_on_own_stack(Body body) {
  call_on_own_stack([](void* context) { (*static_cast<Body*>(context))(); }, &body);
}

}  // namespace warpglass::api
