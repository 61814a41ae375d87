#include "probe/instrument/bench.h"

#include <algorithm>
#include <array>
#include <bit>

#include "support/error.h"

namespace warpglass::probe {
namespace {

/// Long enough to hide a real device's jitter, and far too short to trip a display's watchdog.
constexpr Nanoseconds kLongRun(4e6);
constexpr int kTries = 3;
constexpr size_t kMostThreads = 1024;

void check(cl_int status, const char* what) {
  if (status != CL_SUCCESS) fail("the device failed to {} (OpenCL error {})", what, status);
}

Nanoseconds duration_of_event(cl_event event) {
  const Owned<cl_event> owner(event, clReleaseEvent);
  check(clWaitForEvents(1, &event), "finish a command");
  cl_ulong start = 0;
  cl_ulong end = 0;
  check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr),
        "time a command");
  check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr),
        "time a command");
  return Nanoseconds(static_cast<double>(end - start));
}

}  // namespace

std::vector<cl_device_id> all_devices() {
  constexpr cl_uint kMost = 64;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platform_count = 0;
  clGetPlatformIDs(kMost, platforms.data(), &platform_count);
  std::vector<cl_device_id> all;
  for (cl_uint i = 0; i < std::min(platform_count, kMost); ++i) {
    std::array<cl_device_id, kMost> devices{};
    cl_uint count = 0;
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, kMost, devices.data(), &count);
    all.insert(all.end(), devices.begin(), devices.begin() + std::min(count, kMost));
  }
  return all;
}

std::string name_of(cl_device_id device) {
  std::array<char, 256> name{};
  clGetDeviceInfo(device, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr);
  return name.data();
}

Bench::Bench(cl_device_id device, bool is_noiseless)
    : device_(device), is_noiseless_(is_noiseless) {
  cl_int status = CL_SUCCESS;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "make a context");
  context_.reset(context, clReleaseContext);
  cl_command_queue queue =
      clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
  check(status, "make a queue");
  queue_.reset(queue, clReleaseCommandQueue);
}

bool Bench::has_nvidia_driver() const {
  constexpr cl_uint kNvidia = 0x10de;
  return !is_noiseless_ && info<cl_uint>(CL_DEVICE_VENDOR_ID) == kNvidia;
}

bool Bench::offers(std::string_view extension) const {
  size_t length = 0;
  clGetDeviceInfo(device_, CL_DEVICE_EXTENSIONS, 0, nullptr, &length);
  std::string list(length, ' ');
  clGetDeviceInfo(device_, CL_DEVICE_EXTENSIONS, length, list.data(), nullptr);
  return list.find(extension) != std::string::npos;
}

Program Bench::build(const char* source, const std::string& options, std::string* log) const {
  cl_int status = CL_SUCCESS;
  cl_program handle = clCreateProgramWithSource(context_.get(), 1, &source, nullptr, &status);
  check(status, "take a program");
  Program program(handle, clReleaseProgram);
  if (clBuildProgram(handle, 1, &device_, options.c_str(), nullptr, nullptr) == CL_SUCCESS)
    return program;
  size_t length = 0;
  clGetProgramBuildInfo(handle, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &length);
  std::vector<char> text(length + 1);
  clGetProgramBuildInfo(handle, device_, CL_PROGRAM_BUILD_LOG, length, text.data(), nullptr);
  if (log != nullptr) *log = text.data();
  return nullptr;
}

Kernel Bench::kernel(const Program& program, const char* name) const {
  cl_int status = CL_SUCCESS;
  cl_kernel handle = clCreateKernel(program.get(), name, &status);
  check(status, "make a kernel");
  // NVIDIA's driver says 256 for any kernel, so the device's own limit is tried first.
  const Kernel kernel{
      {handle, clReleaseKernel},
      std::bit_floor(std::min(info<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE), kMostThreads))};
  size_t own_limit = kMostThreads;
  if (!has_nvidia_driver()) {
    clGetKernelWorkGroupInfo(handle, device_, CL_KERNEL_WORK_GROUP_SIZE, sizeof own_limit,
                             &own_limit, nullptr);
  }
  return {kernel.handle, std::min(kernel.most_threads, std::bit_floor(own_limit))};
}

Buffer Bench::buffer(Bytes size, bool is_zeroed) const {
  cl_int status = CL_SUCCESS;
  cl_mem handle = clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, size.count(), nullptr, &status);
  check(status, "allocate memory");
  Buffer buffer(handle, clReleaseMemObject);
  const cl_uint zero = 0;
  if (is_zeroed)
    check(clEnqueueFillBuffer(queue_.get(), handle, &zero, sizeof zero, 0, size.count(), 0, nullptr,
                              nullptr),
          "clear memory");
  return buffer;
}

Buffer Bench::image_of(const Buffer& buffer, Bytes size) const {
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
  cl_image_desc description{CL_MEM_OBJECT_IMAGE1D_BUFFER, size.count() / sizeof(cl_uint4)};
  description.buffer = buffer.get();
  cl_mem handle =
      clCreateImage(context_.get(), CL_MEM_READ_ONLY, &format, &description, nullptr, nullptr);
  return handle != nullptr ? Buffer(handle, clReleaseMemObject) : nullptr;
}

std::vector<cl_ulong> Bench::read(const Buffer& buffer, size_t count) const {
  std::vector<cl_ulong> values(count);
  check(clEnqueueReadBuffer(queue_.get(), buffer.get(), CL_TRUE, 0, count * sizeof(cl_ulong),
                            values.data(), 0, nullptr, nullptr),
        "read memory");
  return values;
}

Nanoseconds Bench::launch(const Kernel& kernel, size_t groups, size_t threads,
                          const std::vector<Argument>& arguments) const {
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    check(argument.memory != nullptr
              ? clSetKernelArg(kernel.handle.get(), i, sizeof(cl_mem), &argument.memory)
              : clSetKernelArg(kernel.handle.get(), i, sizeof argument.number, &argument.number),
          "take an argument");
  }
  const size_t range = groups * threads;
  cl_event event = nullptr;
  check(clEnqueueNDRangeKernel(queue_.get(), kernel.handle.get(), 1, nullptr, &range, &threads, 0,
                               nullptr, &event),
        "launch a kernel");
  return duration_of_event(event);
}

Nanoseconds Bench::upload_pinned(Bytes size) const {
  cl_int status = CL_SUCCESS;
  cl_mem handle =
      clCreateBuffer(context_.get(), CL_MEM_ALLOC_HOST_PTR, size.count(), nullptr, &status);
  check(status, "allocate pinned memory");
  const Buffer pinned(handle, clReleaseMemObject);
  void* const source = clEnqueueMapBuffer(queue_.get(), handle, CL_TRUE, CL_MAP_WRITE, 0,
                                          size.count(), 0, nullptr, nullptr, &status);
  check(status, "map pinned memory");
  const Buffer target = buffer(size);
  const Nanoseconds time = best_of([&] {
    cl_event event = nullptr;
    check(clEnqueueWriteBuffer(queue_.get(), target.get(), CL_TRUE, 0, size.count(), source, 0,
                               nullptr, &event),
          "copy from the host");
    return duration_of_event(event);
  });
  clEnqueueUnmapMemObject(queue_.get(), handle, source, 0, nullptr, nullptr);
  clFinish(queue_.get());
  return time;
}

Nanoseconds Bench::best_of(const std::function<Nanoseconds()>& run) const {
  Nanoseconds best = run();
  for (int i = 1; i < kTries && !is_noiseless_; ++i) best = std::min(best, run());
  return best;
}

Nanoseconds Bench::time_per_round(uint32_t least_rounds,
                                  const std::function<Nanoseconds(uint32_t)>& run) const {
  constexpr uint32_t kMostRounds = 1U << 28;
  uint32_t rounds = least_rounds;
  if (!is_noiseless_) {
    const Nanoseconds fixed_cost = best_of([&] { return run(0); });
    while (rounds < kMostRounds && run(rounds) - fixed_cost < kLongRun) rounds *= 2;
  }
  const Nanoseconds shorter = best_of([&] { return run(rounds); });
  return (best_of([&] { return run(2 * rounds); }) - shorter) / static_cast<double>(rounds);
}

}  // namespace warpglass::probe
