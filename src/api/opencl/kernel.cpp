// Kernels: their arguments, their queries and their launches.

#include <algorithm>

#include "api/opencl/capabilities.h"
#include "api/opencl/entry.h"
#include "api/opencl/memory.h"
#include "api/opencl/program.h"

namespace warpglass::api::opencl {
namespace {

using ArgumentKind = ArgumentInfo::Kind;

// builtins/work_items.cl finds the number of dimensions in %envreg3, and the offsets after it.
constexpr size_t kDimensionsRegister = 3;
constexpr size_t kLocalAlignment = 128;
constexpr size_t kUsualGroupSize = 256;

struct Argument {
  bool is_set = false;
  std::string bytes;
  size_t local_bytes = 0;
  std::optional<std::weak_ptr<Memory>> memory;
};

struct Kernel : Kind<Kernel, cl_kernel, CL_INVALID_KERNEL> {
  Kernel(Program& program, const KernelInfo& info)
      : program(program.share()),
        info(info),
        function(program.module, program.module->find_function(info.name)),
        arguments(info.arguments.size()) {
    require(function != nullptr, CL_INVALID_KERNEL_NAME);
    ++program.kernel_objects;
  }
  ~Kernel() override { --program->kernel_objects; }

  /// Calls `place(index, address)` for each local argument, and returns the bytes that they take.
  template <class Place>
  Bytes lay_out_local_memory(const Place& place) const {
    const uint64_t start = function->kernel().dynamic_shared_address();
    uint64_t end = start;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].local_bytes == 0) continue;
      end = round_up(end, std::min(kLocalAlignment, std::bit_ceil(arguments[i].local_bytes)));
      place(i, end);
      end += arguments[i].local_bytes;
    }
    return Bytes(end - start);
  }
  Bytes local_memory() const {
    return function->kernel().static_shared() + lay_out_local_memory([](size_t, uint64_t) {});
  }

  std::shared_ptr<Program> program;
  const KernelInfo& info;
  std::shared_ptr<device::Function> function;
  std::vector<Argument> arguments;
};

Program& executable(cl_program handle) {
  Program& program = Program::of(handle);
  require(program.module != nullptr, CL_INVALID_PROGRAM_EXECUTABLE);
  return program;
}

cl_kernel create_kernel(cl_program handle, const char* name) {
  Program& program = executable(handle);
  require(name != nullptr);
  const auto info = std::ranges::find(program.kernels, name, &KernelInfo::name);
  require(info != program.kernels.end(), CL_INVALID_KERNEL_NAME);
  return std::make_shared<Kernel>(program, *info)->publish();
}

void create_all_kernels(cl_program handle, cl_uint capacity, cl_kernel* list, cl_uint* count) {
  Program& program = executable(handle);
  require(list == nullptr || capacity >= program.kernels.size());
  for (size_t i = 0; list != nullptr && i < program.kernels.size(); ++i)
    list[i] = std::make_shared<Kernel>(program, program.kernels[i])->publish();
  if (count != nullptr) *count = program.kernels.size();
}

cl_kernel clone_kernel(cl_kernel handle) {
  const Kernel& original = Kernel::of(handle);
  const auto copy = std::make_shared<Kernel>(*original.program, original.info);
  copy->arguments = original.arguments;
  return copy->publish();
}

std::string bytes_of(uint64_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

Argument memory_argument(const Kernel& kernel, const ArgumentInfo& info, cl_mem handle) {
  if (info.kind == ArgumentKind::Buffer && handle == nullptr) return {true, bytes_of(0)};
  Memory& memory = Memory::of(handle);
  require(memory.image.has_value() == (info.kind == ArgumentKind::Image), CL_INVALID_MEM_OBJECT);
  require(memory.context == kernel.program->context, CL_INVALID_MEM_OBJECT);
  const bool reads = info.access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
  require(!memory.image || (memory.flags & (reads ? CL_MEM_WRITE_ONLY : CL_MEM_READ_ONLY)) == 0,
          CL_INVALID_ARG_VALUE);
  return {true, bytes_of(memory.image ? memory.descriptor->address() : memory.address), 0,
          memory.share()};
}

void set_argument(cl_kernel handle, cl_uint index, size_t size, const void* value) {
  Kernel& kernel = Kernel::of(handle);
  require(index < kernel.arguments.size(), CL_INVALID_ARG_INDEX);
  const ArgumentInfo& info = kernel.info.arguments[index];
  Argument& argument = kernel.arguments[index];
  if (info.kind == ArgumentKind::Local) {
    require(value == nullptr, CL_INVALID_ARG_VALUE);
    require(size > 0, CL_INVALID_ARG_SIZE);
    argument = {.is_set = true, .local_bytes = std::min<size_t>(size, UINT32_MAX)};
    return;
  }
  require(value != nullptr || info.kind == ArgumentKind::Buffer, CL_INVALID_ARG_VALUE);
  require(size == info.bytes, CL_INVALID_ARG_SIZE);
  if (info.kind == ArgumentKind::Value) {
    argument = {true, {static_cast<const char*>(value), size}};
  } else if (info.kind == ArgumentKind::Sampler) {
    argument = {true, bytes_of(Sampler::of(*static_cast<const cl_sampler*>(value)).bits())};
  } else {
    argument = memory_argument(kernel, info,
                               value != nullptr ? *static_cast<const cl_mem*>(value) : nullptr);
  }
}

Info kernel_info(cl_kernel handle, cl_kernel_info name) {
  const Kernel& kernel = Kernel::of(handle);
  switch (name) {
    case CL_KERNEL_FUNCTION_NAME: return kernel.info.name;
    case CL_KERNEL_NUM_ARGS: return static_cast<cl_uint>(kernel.arguments.size());
    case CL_KERNEL_REFERENCE_COUNT: return kernel.references();
    case CL_KERNEL_CONTEXT: return kernel.program->context->handle();
    case CL_KERNEL_PROGRAM: return kernel.program->handle();
    case CL_KERNEL_ATTRIBUTES: return kernel.info.attributes;
    default: unknown_query();
  }
}

Info argument_info(cl_kernel handle, cl_uint index, cl_kernel_arg_info name) {
  const Kernel& kernel = Kernel::of(handle);
  require(index < kernel.arguments.size(), CL_INVALID_ARG_INDEX);
  const Program& program = *kernel.program;
  require(!program.source || program.options.find("-cl-kernel-arg-info") != std::string::npos,
          CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
  const ArgumentInfo& info = kernel.info.arguments[index];
  switch (name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER: return info.address_space;
    case CL_KERNEL_ARG_ACCESS_QUALIFIER: return info.access;
    case CL_KERNEL_ARG_TYPE_NAME: return info.type_name;
    case CL_KERNEL_ARG_TYPE_QUALIFIER: return info.qualifiers;
    case CL_KERNEL_ARG_NAME: return info.name;
    default: unknown_query();
  }
}

Info work_group_info(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name) {
  const Kernel& kernel = Kernel::of(handle);
  if (device != nullptr) check_device(device);
  switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE: return size_t{kernel.function->threads_without_spills()};
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return kernel.info.required_size;
    case CL_KERNEL_LOCAL_MEM_SIZE: return cl_ulong{kernel.local_memory().count()};
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return size_t{gpu().unit.wave_width};
    case CL_KERNEL_PRIVATE_MEM_SIZE:
      return cl_ulong{kernel.function->kernel().local_bytes().count()};
    default: unknown_query();
  }
}

void sub_group_info(cl_kernel handle, cl_device_id device, cl_kernel_sub_group_info name,
                    size_t input_size, const void* input, size_t size, void* value,
                    size_t* actual_size) {
  const size_t most_threads = Kernel::of(handle).function->max_threads();
  if (device != nullptr) check_device(device);
  const auto product = [&] {
    require(input != nullptr && input_size > 0 && input_size <= sizeof(Triple) &&
            input_size % sizeof(size_t) == 0);
    Triple numbers = {1, 1, 1};
    std::memcpy(numbers.data(), input, input_size);
    return numbers[0] * numbers[1] * numbers[2];
  };
  const auto answer = [&]() -> Info {
    switch (name) {
      case CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE:
        return std::min<size_t>(product(), gpu::kWarpSize);
      case CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE:
        return divide_rounding_up(product(), gpu::kWarpSize);
      case CL_KERNEL_MAX_NUM_SUB_GROUPS: return divide_rounding_up(most_threads, gpu::kWarpSize);
      case CL_KERNEL_COMPILE_NUM_SUB_GROUPS: return size_t{0};
      case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT: {
        const bool fits = product() <= most_threads / gpu::kWarpSize;
        std::vector<size_t> sizes(std::clamp<size_t>(size / sizeof(size_t), 1, 3), fits ? 1 : 0);
        sizes[0] *= product() * gpu::kWarpSize;
        return sizes;
      }
      default: unknown_query();
    }
  };
  answer().deliver(size, value, actual_size);
}

/// The largest that divides the range, along x first.
Triple choose_group(const Triple& range, size_t most_threads) {
  Triple group{};
  size_t room = std::min(most_threads, kUsualGroupSize);
  for (size_t axis = 0; axis < group.size(); ++axis) {
    group[axis] = std::clamp<size_t>(
        range[axis], 1, axis == 2 ? std::min<size_t>(room, gpu().limits.block_depth) : room);
    while (range[axis] % group[axis] != 0) --group[axis];
    room /= group[axis];
  }
  return group;
}

Triple group_for(const Kernel& kernel, const Triple& range, cl_uint dimensions,
                 const size_t* given) {
  const Triple& required = kernel.info.required_size;
  const size_t most_threads = kernel.function->max_threads();
  Triple group = given != nullptr ? Triple{1, 1, 1} : choose_group(range, most_threads);
  if (given != nullptr) std::copy_n(given, dimensions, group.begin());
  require(required[0] == 0 || (given != nullptr && group == required), CL_INVALID_WORK_GROUP_SIZE);
  for (size_t axis = 0; axis < group.size(); ++axis) {
    require(group[axis] > 0 && group[axis] <= most_threads, CL_INVALID_WORK_GROUP_SIZE);
  }
  require(group[0] * group[1] * group[2] <= most_threads, CL_INVALID_WORK_GROUP_SIZE);
  require(group[2] <= gpu().limits.block_depth, CL_INVALID_WORK_ITEM_SIZE);
  for (size_t axis = 0; axis < group.size(); ++axis) {
    require(range[axis] % group[axis] == 0, CL_INVALID_WORK_GROUP_SIZE);
    require(range[axis] / group[axis] <= INT32_MAX, CL_INVALID_GLOBAL_WORK_SIZE);
  }
  return group;
}

void pass_arguments(const Kernel& kernel, device::KernelCall& call, Command& command) {
  const exec::Kernel& code = kernel.function->kernel();
  call.parameters.resize(code.entry().parameter_bytes);
  const auto pass = [&](size_t index, std::string_view bytes) {
    const exec::Kernel::Parameter& parameter = code.parameters().at(index);
    std::memcpy(call.parameters.data() + parameter.offset, bytes.data(),
                std::min<size_t>(bytes.size(), parameter.bytes));
  };
  for (size_t i = 0; i < kernel.arguments.size(); ++i) {
    const Argument& argument = kernel.arguments[i];
    require(argument.is_set && !(argument.memory && argument.memory->expired()),
            CL_INVALID_KERNEL_ARGS);
    if (argument.memory) command.uses.push_back(argument.memory->lock());
    pass(i, argument.bytes);
    if (const auto memory = argument.memory ? argument.memory->lock() : nullptr;
        memory && !memory->image) {
      call.buffers.push_back({code.parameters()[i].offset, memory->size,
                              (memory->flags & CL_MEM_WRITE_ONLY) == 0,
                              (memory->flags & CL_MEM_READ_ONLY) == 0});
    }
  }
  call.dynamic_shared = kernel.lay_out_local_memory(
      [&](size_t index, uint64_t address) { pass(index, bytes_of(address)); });
  require(kernel.local_memory() <= gpu().limits.shared_per_block, CL_OUT_OF_RESOURCES);
}

template <cl_command_type kType>
void enqueue_range(cl_command_queue queue_handle, cl_kernel handle, cl_uint dimensions,
                   const size_t* offsets, const size_t* sizes, const size_t* group_sizes,
                   cl_uint count, const cl_event* list, cl_event* event) {
  Queue& queue = Queue::of(queue_handle);
  Kernel& kernel = Kernel::of(handle);
  require(kernel.program->context == queue.context, CL_INVALID_CONTEXT);
  require(dimensions >= 1 && dimensions <= 3, CL_INVALID_WORK_DIMENSION);
  Triple range = {sizes != nullptr ? 1U : 0U, 1, 1};
  if (sizes != nullptr) std::copy_n(sizes, dimensions, range.begin());

  device::KernelCall call{.function = kernel.function};
  Command command{.type = kType, .uses = {kernel.program}};
  pass_arguments(kernel, call, command);
  call.environment[kDimensionsRegister] = dimensions;
  for (size_t axis = 0; offsets != nullptr && axis < dimensions; ++axis) {
    require(offsets[axis] <= SIZE_MAX - range[axis], CL_INVALID_GLOBAL_OFFSET);
    std::memcpy(&call.environment[kDimensionsRegister + 1 + 2 * axis], &offsets[axis],
                sizeof(size_t));
  }
  const Triple group = group_for(kernel, range, dimensions, group_sizes);
  const auto narrow = [](size_t number) { return static_cast<uint32_t>(number); };
  call.block = {narrow(group[0]), narrow(group[1]), narrow(group[2])};
  call.grid = {narrow(range[0] / group[0]), narrow(range[1] / group[1]),
               narrow(range[2] / group[2])};
  kernel.function->kernel().require_supported();
  if (call.grid.count() > 0) {
    command.submit = [call = std::move(call)](device::Stream& stream) {
      device_of(stream).launch(stream, call);
    };
  }
  enqueue(queue, std::move(command), {count, list, event});
}

void enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event* list,
                  cl_event* event) {
  const size_t one = 1;
  enqueue_range<CL_COMMAND_TASK>(queue, kernel, 1, nullptr, &one, &one, count, list, event);
}

}  // namespace

void add_kernel_entries(cl_icd_dispatch& table) {
  table.clCreateKernel = entry<create_kernel>;
  table.clCreateKernelsInProgram = entry<create_all_kernels>;
  table.clCloneKernel = entry<clone_kernel>;
  table.clRetainKernel = entry<Kernel::retain_handle>;
  table.clReleaseKernel = entry<Kernel::release_handle>;
  table.clSetKernelArg = entry<set_argument>;
  table.clGetKernelInfo = entry<kernel_info>;
  table.clGetKernelArgInfo = entry<argument_info>;
  table.clGetKernelWorkGroupInfo = entry<work_group_info>;
  table.clGetKernelSubGroupInfo = table.clGetKernelSubGroupInfoKHR = entry<sub_group_info>;
  table.clEnqueueNDRangeKernel = entry<enqueue_range<CL_COMMAND_NDRANGE_KERNEL>>;
  table.clEnqueueTask = entry<enqueue_task>;
}

}  // namespace warpglass::api::opencl
