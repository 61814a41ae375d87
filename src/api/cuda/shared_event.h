#pragma once

#include "api/cuda/stream.h"

// Events that several processes hold. Each function does nothing for any other event.

namespace warpglass::api {

/// Tells the other processes of the record that has just been put in the queue.
void announce_record(Event& event, device::Stream& queue);

/// Whether its latest record is another process's, and has not been reached.
bool is_pending_elsewhere(const Event& event);

/// Makes the event's task stand for its latest record, in whichever process that was.
void catch_up(Event& event);

}  // namespace warpglass::api
