#pragma once

#include "api/opencl/object.h"
#include "api/system.h"

namespace warpglass::api::opencl {

struct Event;

/// Commands run in order even on an out-of-order queue, except that there they pass one that is
/// held up by a user event, and `check` counts on no order that the program has not asked for.
struct Queue : Kind<Queue, cl_command_queue, CL_INVALID_COMMAND_QUEUE> {
  std::shared_ptr<Context> context;
  cl_command_queue_properties flags = 0;
  std::vector<cl_queue_properties> properties;
  cl_device_id device_handle = nullptr;
  device::Stream stream;
  std::weak_ptr<Event> blocker;  ///< The latest command that all later ones must follow.
  device::TaskRef last_barrier;
};

struct Event : Kind<Event, cl_event, CL_INVALID_EVENT> {
  std::shared_ptr<Context> context;
  std::shared_ptr<Queue> queue;  ///< Null for a user event.
  cl_command_type type = CL_COMMAND_USER;

  /// A command is held back until every user event before it has been set.
  bool is_held = true;
  cl_int error = CL_SUCCESS;
  Nanoseconds queued;
  device::TaskRef begin;
  device::TaskRef end;
  std::vector<std::function<void(cl_int)>> callbacks;  ///< Of a held one.

  cl_int status() const;
};

/// The last three arguments of every clEnqueue function.
struct Dependencies {
  cl_uint count;
  const cl_event* list;
  cl_event* event;
};

struct Command {
  cl_command_type type;
  std::function<void(device::Stream&)> submit;
  std::vector<std::shared_ptr<Object>> uses;  ///< Kept alive until it has run.
  bool blocks = false;
};

void enqueue(Queue& queue, Command command, Dependencies dependencies);

/// Lets go of what finished commands used.
void retire_finished_commands();

}  // namespace warpglass::api::opencl
