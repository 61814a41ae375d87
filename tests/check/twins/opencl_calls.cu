// nvcc: -lOpenCL
// Twins whose bugs lie in the host's calls of OpenCL. Their kernels are strings, whose lines are
// not among those that are marked.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <vector>

#include "programs.h"

constexpr size_t kItems = 2048;
constexpr size_t kBytes = kItems * sizeof(int);
constexpr const char* kBump = "kernel void bump(global int* data) { data[get_global_id(0)] += 1; }";

struct Device {
  explicit Device(cl_command_queue_properties properties = 0, const char* text = kBump) {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, properties, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    clBuildProgram(program, 1, &device, "", nullptr, nullptr);
    kernel = clCreateKernel(program, "bump", nullptr);
  }
  ~Device() { clFinish(queue); }

  cl_mem zeros(cl_mem_flags flags = 0) const {
    std::vector<int> values(kItems);
    return clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, kBytes, values.data(), nullptr);
  }
  void bump(cl_mem buffer, size_t items = kItems) const {
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr);
  }

  cl_context context;
  cl_command_queue queue;
  cl_kernel kernel;
};

// finds race
TWINS(out_of_order_queue) {
  const Device device(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_mem data = device.zeros();
  device.bump(data);
  kBug ? clEnqueueMarkerWithWaitList(device.queue, 0, nullptr, nullptr)
       : clEnqueueBarrierWithWaitList(device.queue, 0, nullptr, nullptr);
  device.bump(data);
}

// finds oob
TWINS(over_the_end_of_a_sub_buffer) {
  const Device device;
  const cl_buffer_region region{0, 256};
  device.bump(clCreateSubBuffer(device.zeros(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr),
              kBug ? 65 : 64);
}

// finds oob
TWINS(buffer_is_read_only) {
  const Device device;
  device.bump(device.zeros(kBug ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE));
}

// finds oob
TWINS(buffer_is_write_only) {
  const Device device;
  device.bump(device.zeros(kBug ? CL_MEM_WRITE_ONLY : CL_MEM_READ_WRITE));
}

TWINS(buffer_is_still_mapped) {
  const Device device;
  cl_mem data = device.zeros();
  cl_command_queue queue = device.queue;
  void* mapped = clEnqueueMapBuffer(queue, data, 1, CL_MAP_READ, 0, 64, 0, 0, 0, 0);  // finds race
  if (!kBug) clEnqueueUnmapMemObject(device.queue, data, mapped, 0, nullptr, nullptr);
  device.bump(data);
}

TWINS(read_is_not_waited_for) {
  const Device device;
  cl_mem data = device.zeros();
  alignas(4096) static volatile int values[kItems];
  device.bump(data);
  clEnqueueReadBuffer(device.queue, data, !kBug, 0, kBytes, (void*)values, 0, 0, 0);  // finds race
  values[0] = values[7];                                                              // finds race
}

TWINS(source_of_a_write_is_changed) {
  const Device device;
  cl_mem data = device.zeros();
  std::vector<int> values(kItems);
  clEnqueueWriteBuffer(device.queue, data, !kBug, 0, kBytes, values.data(), 0, 0, 0);  // finds race
  values[7] = 1;
  device.bump(data);
  clFinish(device.queue);
}

// finds oob
TWINS(chosen_buffer_is_read_only) {
  const Device device(0,
                      "kernel void bump(global int* even, global int* odd) {"
                      "  (get_global_id(0) % 2 ? odd : even)[get_global_id(0)] = 1; }");
  cl_mem odd = device.zeros(kBug ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE);
  clSetKernelArg(device.kernel, 1, sizeof odd, &odd);
  device.bump(device.zeros());
}

TWINS(written_after_it_is_unmapped) {
  const Device device;
  cl_mem data = device.zeros();
  auto* mapped = static_cast<volatile int*>(
      clEnqueueMapBuffer(device.queue, data, 1, CL_MAP_WRITE, 0, kBytes, 0, 0, 0, 0));
  if (!kBug) mapped[7] = 1;
  clEnqueueUnmapMemObject(device.queue, data, (void*)mapped, 0, nullptr, nullptr);  // finds race
  if (kBug) mapped[7] = 1;                                                          // finds race
  device.bump(data);
}

volatile int sink;

TWINS(hosts_array_read_under_a_kernel) {
  const Device device;
  std::vector<int> values(kItems);
  cl_mem data = clCreateBuffer(device.context, CL_MEM_USE_HOST_PTR, kBytes, values.data(), nullptr);
  device.bump(data, 64);
  sink = values[64];
  if (!kBug) clEnqueueMapBuffer(device.queue, data, 1, CL_MAP_READ, 0, kBytes, 0, 0, 0, 0);
  sink = values[63];  // finds race
  clFinish(device.queue);
}

TWINS(small_read_into_the_stack) {
  const Device device;
  cl_mem data = device.zeros();
  int value = 0;
  device.bump(data);
  clEnqueueReadBuffer(device.queue, data, 0, 0, sizeof value, &value, 0, 0, 0);  // finds race
  if (!kBug) clFinish(device.queue);
  sink = value;  // finds race
  clFinish(device.queue);
}

int main(int argc, char** argv) { return run_named_program(argc, argv) ? 0 : 2; }
