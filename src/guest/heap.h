#pragma once

namespace warpglass {

/// Until this is called, the library allocates nothing from the heap that it shares with the
/// program. A program that has not yet used a GPU then finds that heap as it would without one.
void start_sharing_heap();

}  // namespace warpglass
