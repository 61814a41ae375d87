// Every function of OpenCL: what it does, and what it refuses. Where NVIDIA's driver is laxer than
// the specification, Warpglass keeps to the specification, and tests/opencl holds it to that.
// nvcc: -lOpenCL

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <array>
#include <atomic>
#include <string>

#include "allocations.h"

using Triple = std::array<size_t, 3>;

constexpr char kLetters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/";
constexpr cl_image_format kBytes{CL_R, CL_UNSIGNED_INT8};

cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_command_queue queue;
cl_int error;

#define STATUS(call) (call, error)
#define NO_EVENTS 0, nullptr, nullptr

void prepare() {
  CHECK(clGetPlatformIDs(1, &platform, nullptr));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr));
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error);
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &error);
  CHECK(error);
}

/// A number that a query answers, or its status.
template <class Query, class... Arguments>
long long ask(Query query, Arguments... arguments) {
  long long value = 0;
  const int status = query(arguments..., sizeof value, &value, nullptr);
  return status != 0 ? status : value;
}

cl_mem letters(cl_mem_flags flags = 0, cl_context owner = context) {
  return clCreateBuffer(owner, flags | CL_MEM_COPY_HOST_PTR, 64, const_cast<char*>(kLetters),
                        &error);
}

void show_buffer(cl_mem buffer) {
  char text[33] = {};
  CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 32, text, NO_EVENTS));
  puts(text);
}

cl_mem image_of(cl_mem_object_type type, Triple size, cl_mem_flags flags = 0,
                cl_image_format format = kBytes) {
  const cl_image_desc shape{type, size[0], size[1], size[2], size[2]};
  return clCreateImage(context, flags, &format, &shape, nullptr, &error);
}

cl_program program_of(const char* source) {
  return clCreateProgramWithSource(context, 1, &source, nullptr, &error);
}

cl_program built(const char* source, const char* options = "") {
  cl_program program = program_of(source);
  if (clBuildProgram(program, 0, nullptr, options, nullptr, nullptr) != CL_SUCCESS) {
    char log[4096] = {};
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, nullptr);
    puts(log);
  }
  return program;
}

void platforms() {
  prepare();
  cl_uint count = 0;
  char text[64];
  SHOW(clGetPlatformInfo(platform, CL_PLATFORM_NAME, 2, text, nullptr));
  SHOW(clGetPlatformInfo(platform, 0, 64, text, nullptr));
  SHOW_EACH(clGetDeviceIDs(platform, x, 0, nullptr, &count), 0, 1, 2, 6, 1 << 20, 0xffffffff);
  SHOW(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 0, &device, nullptr));
  SHOW_EACH(ask(clGetDeviceInfo, device, x), 0, CL_DEVICE_MAX_COMPUTE_UNITS,
            CL_DEVICE_MAX_WORK_GROUP_SIZE, CL_DEVICE_LOCAL_MEM_SIZE,
            CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, CL_DEVICE_IMAGE2D_MAX_WIDTH,
            CL_DEVICE_IMAGE3D_MAX_DEPTH, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE,
            CL_DEVICE_SINGLE_FP_CONFIG);
  size_t total = 0;
  CHECK(cuInit(0));
  CHECK(cuDeviceTotalMem(&total, 0));
  SHOW(ask(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE) == total);
  SHOW(ask(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE) == total / 4);
  const cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
  SHOW(clCreateSubDevices(device, equally, 0, nullptr, &count));
  SHOW(clRetainDevice(device) + clReleaseDevice(device));
  SHOW(clUnloadCompiler() + clUnloadPlatformCompiler(platform));
  SHOW(clGetExtensionFunctionAddress("clAbsent") == nullptr);
  SHOW(clGetExtensionFunctionAddressForPlatform(platform, "clAbsent") == nullptr);

  const auto own = reinterpret_cast<cl_context_properties>(platform);
  const auto create = [&](std::vector<cl_context_properties> list,
                          cl_device_type type = CL_DEVICE_TYPE_GPU) {
    list.insert(list.begin(), {CL_CONTEXT_PLATFORM, own});
    list.push_back(0);
    return STATUS(clCreateContextFromType(list.data(), type, nullptr, nullptr, &error));
  };
  SHOW_EACH(create({}, x), 0, 2, 4);
  SHOW(create({0x7777, 0}) != 0);
  SHOW_WITH(clRetainContext(context), ask(clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES));
  SHOW(clReleaseContext(context));
  SHOW(clSetContextDestructorCallback(context, nullptr, nullptr));

  SHOW_EACH(STATUS(clCreateSampler(context, x / 100, CL_ADDRESS_NONE + x / 10 % 10,
                                   CL_FILTER_NEAREST + x % 10, &error)),
            0, 30, 40, 130, 150, 102, 200);
  const cl_sampler_properties linear[] = {CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
  cl_sampler sampler = clCreateSamplerWithProperties(context, linear, &error);
  SHOW_EACH(ask(clGetSamplerInfo, sampler, x), 0, CL_SAMPLER_NORMALIZED_COORDS,
            CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE);
  SHOW(clRetainSampler(sampler) + clReleaseSampler(sampler));
}

void buffers() {
  prepare();
  char host[64] = {};
  SHOW_EACH(STATUS(clCreateBuffer(context, x, 4, nullptr, &error)), 0, 3, 8, 16, 32, 0x180, 1 << 12,
            1 << 20);
  SHOW_EACH(STATUS(clCreateBuffer(context, x, 4, host, &error)), 0, 8, 24, 48);
  SHOW(STATUS(clCreateBuffer(context, 0, 0, nullptr, &error)));
  const cl_mem_properties unknown[] = {0x7777, 0, 0};
  SHOW(STATUS(clCreateBufferWithProperties(context, unknown, 0, 4, nullptr, &error)));
  cl_mem whole =
      clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY, 2048, nullptr, &error);
  const auto part = [&](cl_mem of, cl_mem_flags flags, size_t start, size_t size) {
    const cl_buffer_region region{start, size};
    return clCreateSubBuffer(of, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
  };
  SHOW_EACH(STATUS(part(whole, x, 0, 4)), 0, 1, 2, 4, 16, 0x80, 0x100, 0x200);
  SHOW_EACH(STATUS(part(whole, 0, x, 4)), 128, 256, 512, 2048);
  SHOW(STATUS(part(whole, 0, 0, 0)));
  cl_mem half = part(whole, 0, 1024, 1024);
  SHOW_EACH(ask(clGetMemObjectInfo, half, x), 0, CL_MEM_TYPE, CL_MEM_FLAGS, CL_MEM_SIZE,
            CL_MEM_OFFSET);
  static int destroyed = 0;
  SHOW(clSetMemObjectDestructorCallback(half, [](cl_mem, void*) { ++destroyed; }, nullptr));
  SHOW_WITH(clRetainMemObject(half) + clReleaseMemObject(half), destroyed);
  CHECK(clReleaseMemObject(half));

  cl_mem a = letters();
  cl_mem b = letters();
  SHOW_EACH(clEnqueueReadBuffer(queue, a, CL_TRUE, 60, x, host, NO_EVENTS), 0, 4, 5);
  SHOW_EACH(clEnqueueWriteBuffer(queue, a, CL_TRUE, 0, x, "123", NO_EVENTS), 0, 3);
  SHOW(clEnqueueWriteBuffer(queue, whole, CL_TRUE, 0, 3, host, NO_EVENTS));
  SHOW(clEnqueueReadBuffer(queue, a, CL_TRUE, 0, 4, nullptr, NO_EVENTS));
  SHOW(clEnqueueReadBuffer(queue, a, CL_TRUE, 0, 4, host, 1, nullptr, nullptr));
  SHOW_EACH(clEnqueueCopyBuffer(queue, a, a, 0, 8, x, NO_EVENTS), 0, 9, 8);
  SHOW_EACH(clEnqueueFillBuffer(queue, a, "xyzw", x, 20, 4, NO_EVENTS), 0, 3, 2);
  SHOW(clEnqueueFillBuffer(queue, a, "x", 1, 0, 0, NO_EVENTS));
  show_buffer(a);
  const Triple zero{};
  const Triple start{1, 1, 0};
  const Triple box{2, 2, 2};
  SHOW_EACH(clEnqueueReadBufferRect(queue, b, CL_TRUE, start.data(), zero.data(), box.data(), 4, x,
                                    2, 4, host + 8, NO_EVENTS),
            4, 60, 12);
  puts(host + 8);
  SHOW_EACH(clEnqueueWriteBufferRect(queue, b, CL_TRUE, start.data(), zero.data(), box.data(), 4,
                                     12, 2, x, kLetters + 52, NO_EVENTS),
            2, 5, 4);
  SHOW_EACH(clEnqueueCopyBufferRect(queue, a, b, zero.data(), zero.data(), box.data(), x, 0, 2, 24,
                                    NO_EVENTS),
            1, 3);
  show_buffer(b);
  const Triple far{32, 0, 0};
  SHOW(clEnqueueCopyBufferRect(queue, a, a, zero.data(), far.data(), box.data(), 2, 4, 4, 8,
                               NO_EVENTS));
  SHOW_EACH(clEnqueueMigrateMemObjects(queue, 1, &a, x, NO_EVENTS), 0, 1, 4);

  const auto map = [&](cl_mem buffer, cl_map_flags flags, size_t offset, size_t size) {
    return static_cast<char*>(
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, offset, size, NO_EVENTS, &error));
  };
  SHOW_EACH(STATUS(map(letters(), x, 0, 4)), 0, 3, 4, 8);
  SHOW_EACH(STATUS(map(letters(), 1, 60, x)), 4, 5);
  SHOW_EACH(STATUS(map(whole, x, 0, 4)), 1, 2);
  char* mapped = map(a, CL_MAP_WRITE, 4, 8);
  *mapped = '!';
  SHOW(ask(clGetMemObjectInfo, a, CL_MEM_MAP_COUNT));
  SHOW_EACH(clEnqueueUnmapMemObject(queue, a, mapped + x, NO_EVENTS), 1, 0, 0);
  show_buffer(a);
}

void images() {
  prepare();
  char host[64] = {};
  cl_uint count = 0;
  SHOW_EACH(clGetSupportedImageFormats(context, x, CL_MEM_OBJECT_IMAGE2D, 0, nullptr, &count), 1, 3,
            1 << 20);
  SHOW(clGetSupportedImageFormats(context, 0, CL_MEM_OBJECT_BUFFER, 0, nullptr, &count));
  SHOW_EACH(STATUS(image_of(CL_MEM_OBJECT_IMAGE2D, {size_t(x), 2, 0})), 0, 32768);
  SHOW_EACH(STATUS(image_of(CL_MEM_OBJECT_IMAGE3D, {2, 2, size_t(x)})), 1, 16384);
  SHOW_EACH(STATUS(image_of(CL_MEM_OBJECT_IMAGE2D_ARRAY, {2, 2, size_t(x)})), 1, 2048);
  SHOW(STATUS(image_of(CL_MEM_OBJECT_BUFFER, {2, 2, 2})));
  SHOW(STATUS(image_of(CL_MEM_OBJECT_IMAGE1D_BUFFER, {2})));
  SHOW(STATUS(image_of(CL_MEM_OBJECT_IMAGE2D, {2, 2}, 0, {0, CL_FLOAT})) != 0);
  SHOW_EACH(
      STATUS(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &kBytes, 4, 4, x, host, &error)) != 0,
      0, 2, 5);
  SHOW_EACH(STATUS(clCreateImage3D(context, 0, &kBytes, 4, 4, x, 0, 0, nullptr, &error)), 1, 2);
  SHOW_EACH(STATUS(clCreateImage3D(context, CL_MEM_COPY_HOST_PTR, &kBytes, 2, 2, 2, 4, x, host,
                                   &error)) != 0,
            4, 9, 12);
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 4, 4};
  cl_mem a = clCreateImageWithProperties(context, nullptr, 0, &kBytes, &shape, nullptr, &error);
  cl_mem b = image_of(CL_MEM_OBJECT_IMAGE2D, {4, 4});
  cl_mem buffer = letters();
  SHOW_EACH(ask(clGetImageInfo, a, x), 0, CL_IMAGE_ELEMENT_SIZE, CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT,
            CL_IMAGE_DEPTH, CL_IMAGE_SLICE_PITCH, CL_IMAGE_ARRAY_SIZE);
  const Triple zero{};
  const Triple start{1, 1, 0};
  const Triple all{4, 4, 1};
  const Triple box{2, 2, 1};
  const cl_uint colour[4] = {'!'};
  SHOW_EACH(
      clEnqueueWriteImage(queue, a, CL_TRUE, zero.data(), all.data(), x, 0, kLetters, NO_EVENTS), 2,
      8);
  SHOW(clEnqueueReadImage(queue, a, CL_TRUE, zero.data(), all.data(), 0, 16, host, NO_EVENTS));
  SHOW(clEnqueueReadImage(queue, a, CL_TRUE, start.data(), all.data(), 0, 0, host, NO_EVENTS));
  SHOW(clEnqueueReadImage(queue, buffer, CL_TRUE, zero.data(), all.data(), 0, 0, host, NO_EVENTS) !=
       0);
  SHOW(clEnqueueCopyBufferToImage(queue, buffer, b, 48, zero.data(), all.data(), NO_EVENTS));
  SHOW(clEnqueueCopyImage(queue, a, b, zero.data(), start.data(), box.data(), NO_EVENTS));
  SHOW(clEnqueueCopyImage(queue, a, a, zero.data(), start.data(), box.data(), NO_EVENTS));
  SHOW(clEnqueueCopyImage(queue, a,
                          image_of(CL_MEM_OBJECT_IMAGE2D, {4, 4}, 0, {CL_R, CL_SIGNED_INT8}),
                          zero.data(), zero.data(), box.data(), NO_EVENTS));
  SHOW(clEnqueueFillImage(queue, b, colour, zero.data(), box.data(), NO_EVENTS));
  SHOW_EACH(clEnqueueCopyImageToBuffer(queue, b, buffer, zero.data(), all.data(), x, NO_EVENTS), 49,
            2);
  show_buffer(buffer);
  size_t pitch = 0;
  SHOW(*static_cast<char*>(clEnqueueMapImage(queue, a, CL_TRUE, CL_MAP_READ, start.data(),
                                             box.data(), &pitch, nullptr, NO_EVENTS, &error)));
}

void programs() {
  prepare();
  constexpr char kPlain[] = "kernel void k(global int* a) { *a = 1; }";
  for (const char* options :
       {"-D A=1 -I . -w", "-D", "-cl-std=CL9.9", "-cl-absent", "-create-library",
        "-enable-link-options", "-cl-nv-verbose", "-cl-nv-maxrregcount=32", "-cl-nv-opt-level 2",
        "-cl-nv-absent", "-g"}) {
    printf("%s = %d\n", options,
           clBuildProgram(program_of(kPlain), 0, nullptr, options, nullptr, nullptr) != 0);
  }
  cl_program broken = program_of("nonsense");
  SHOW(clBuildProgram(broken, 0, nullptr, "", nullptr, nullptr));
  SHOW(int(ask(clGetProgramBuildInfo, broken, device, CL_PROGRAM_BUILD_STATUS)));
  SHOW(STATUS(clCreateKernel(broken, "k", &error)));
  SHOW(STATUS(clCreateProgramWithSource(context, 0, nullptr, nullptr, &error)));
  SHOW(STATUS(clCreateProgramWithBuiltInKernels(context, 1, &device, "k", &error)));
  cl_program program = built(kPlain);
  size_t size = ask(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
  std::vector<unsigned char> binary(size);
  const unsigned char* bytes = binary.data();
  CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr));
  cl_program again = clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, &error);
  SHOW_WITH(clBuildProgram(again, 1, &device, "", nullptr, nullptr),
            ask(clGetProgramInfo, again, CL_PROGRAM_NUM_KERNELS));
  cl_kernel kernel = nullptr;
  SHOW_EACH(clCreateKernelsInProgram(program, x, &kernel, nullptr), 0, 1);
  SHOW(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  SHOW(clRetainProgram(program) + clReleaseProgram(program));

  cl_program object = program_of(kPlain);
  SHOW(clCompileProgram(object, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr));
  for (const char* options :
       {"", "-create-library", "-create-library -enable-link-options", "-enable-link-options",
        "-cl-fast-relaxed-math", "-D A", "-cl-absent"}) {
    printf("link %s = %d\n", options,
           STATUS(clLinkProgram(context, 0, nullptr, options, 1, &object, nullptr, nullptr,
                                &error)) != 0);
  }
}

void kernels() {
  prepare();
  const auto kernel_of = [](const char* source, const char* options = "") {
    return clCreateKernel(built(source, options), "k", &error);
  };
  cl_kernel plain = kernel_of("kernel void k(global float* a, float n) { a[0] = n * a[1]; }");
  cl_kernel fixed =
      kernel_of("__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k(global int* a) {}");
  cl_kernel kinds = kernel_of(R"(
    kernel void k(local int* scratch, read_only image2d_t picture, sampler_t how, constant int* table) {
      if (*table == 1) *scratch = read_imageui(picture, how, (int2)0).x;
    })");
  cl_kernel described =
      kernel_of("kernel void k(global int* a, local int* b, int c) {}", "-cl-kernel-arg-info");
  const auto set = [](cl_kernel kernel, cl_uint index, auto value) {
    return clSetKernelArg(kernel, index, sizeof value, &value);
  };
  const auto launch = [](cl_kernel kernel, cl_uint dimensions, Triple size, Triple group) {
    return clEnqueueNDRangeKernel(queue, kernel, dimensions, nullptr, size.data(),
                                  group[0] != 0 ? group.data() : nullptr, NO_EVENTS);
  };
  SHOW(launch(plain, 1, {1}, {}));
  SHOW(set(plain, 2, 1.0F));
  SHOW(set(plain, 1, 1.0));
  SHOW(set(plain, 0, 1));
  SHOW(clSetKernelArg(plain, 1, 4, nullptr));
  SHOW(set(plain, 0, image_of(CL_MEM_OBJECT_IMAGE2D, {2, 2})));
  SHOW(set(plain, 0, letters(0, clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error))));
  SHOW(set(kinds, 0, 4));
  SHOW_EACH(clSetKernelArg(kinds, 0, x, nullptr), 4);
  SHOW(set(kinds, 1, letters()));
  SHOW(set(kinds, 1, image_of(CL_MEM_OBJECT_IMAGE3D, {2, 2, 2})));
  SHOW_EACH(set(kinds, 1, image_of(CL_MEM_OBJECT_IMAGE2D, {2, 2}, x)), 4);
  SHOW(set(kinds, 2, cl_sampler{}));
  CHECK(set(kinds, 2, clCreateSampler(context, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, &error)));
  CHECK(set(kinds, 3, letters()));
  SHOW_EACH((clSetKernelArg(kinds, 0, x, nullptr), launch(kinds, 1, {1}, {})), 32768, 1 << 20);
  CHECK(clSetKernelArg(kinds, 0, 4, nullptr));
  SHOW_EACH(
      (set(kinds, 3, clCreateBuffer(context, 0, x, nullptr, &error)), launch(kinds, 1, {1}, {})),
      65536, 65540);
  CHECK(set(plain, 0, letters()) + set(plain, 1, 1.0F));
  SHOW_EACH(launch(plain, x, {1, 1, 1}, {}), 0, 4);
  SHOW(launch(plain, 1, {0}, {}));
  SHOW(clEnqueueNDRangeKernel(queue, plain, 1, nullptr, nullptr, nullptr, NO_EVENTS));
  SHOW_EACH(launch(plain, 1, {2048}, {size_t(x)}), 3, 1024, 2048);
  SHOW(launch(plain, 2, {64, 64}, {64, 64}));
  CHECK(set(fixed, 0, letters()));
  SHOW_EACH(launch(fixed, 1, {16}, {size_t(x)}), 0, 8, 16);
  SHOW(clEnqueueTask(queue, fixed, NO_EVENTS));
  SHOW(clEnqueueTask(queue, clCloneKernel(plain, &error), NO_EVENTS));
  SHOW(ask(clGetKernelInfo, kinds, CL_KERNEL_NUM_ARGS));
  SHOW_EACH(ask(clGetKernelArgInfo, described, x, CL_KERNEL_ARG_ADDRESS_QUALIFIER), 0, 1, 2);
  SHOW_EACH(ask(clGetKernelWorkGroupInfo, plain, device, x), 0, CL_KERNEL_GLOBAL_WORK_SIZE,
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
  SHOW(clRetainKernel(plain) + clReleaseKernel(plain));
  SHOW(clFinish(queue));

  for (const char* options : {"", "-cl-denorms-are-zero", "-cl-fast-relaxed-math"}) {
    float values[2] = {1, 0x1p-100F};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 8, values, &error);
    cl_kernel kernel =
        kernel_of("kernel void k(global float* a, float n) { a[0] = n * a[1]; }", options);
    CHECK(set(kernel, 0, buffer) + set(kernel, 1, 0x1p-40F) + launch(kernel, 1, {1}, {}));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, values, NO_EVENTS));
    printf("a denormal with \"%s\" = %g\n", options, values[0]);
  }
}

void events() {
  prepare();
  SHOW_EACH(STATUS(clCreateCommandQueue(context, device, x, &error)), 1, 1 << 20);
  const cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  SHOW(STATUS(clCreateCommandQueueWithProperties(context, device, timed, &error)));
  SHOW(ask(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES));
  SHOW(clRetainCommandQueue(queue) + clReleaseCommandQueue(queue));
  cl_event gate = clCreateUserEvent(context, &error);
  cl_event marker = nullptr;
  cl_event last = nullptr;
  static std::atomic<int> calls = 0;
  SHOW(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
  SHOW(clEnqueueBarrierWithWaitList(queue, 1, &marker, nullptr));
  SHOW(clEnqueueBarrier(queue));
  SHOW(clEnqueueWaitForEvents(queue, 1, &marker));
  SHOW(clEnqueueMarker(queue, &last));
  SHOW_EACH(clSetEventCallback(
                last, x, [](cl_event, cl_int, void*) { ++calls; }, nullptr),
            7, CL_COMPLETE);
  SHOW(clFlush(queue));
  SHOW(ask(clGetEventInfo, last, CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_COMPLETE);

  SHOW(clSetUserEventStatus(gate, CL_COMPLETE));
  SHOW(clWaitForEvents(1, &last));
  while (calls == 0) {
  }
  SHOW(ask(clGetEventProfilingInfo, last, CL_PROFILING_COMMAND_END) >= 0);
  SHOW(clRetainEvent(last) + clReleaseEvent(last));
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(platforms), TOPIC(buffers), TOPIC(images), TOPIC(programs),
                          TOPIC(kernels), TOPIC(events)});
}
