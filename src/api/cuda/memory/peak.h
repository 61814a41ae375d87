#pragma once

namespace warpglass::api {

/// Under `profile`, records the device memory in use if it is the most so far.
void note_memory_use();

}  // namespace warpglass::api
