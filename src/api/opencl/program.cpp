#include "api/opencl/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/opencl/entry.h"
#include "api/system.h"
#include "support/text.h"

namespace warpglass::api::opencl {
namespace {

using Notify = void (*)(cl_program, void*);

// A binary is this line, a digit for its type, the digest of its bitcode, and the bitcode.
constexpr std::string_view kBinaryHeading = "Warpglass OpenCL binary 1\n";

std::string binary_of(const Program& program) {
  if (program.binary_type == CL_PROGRAM_BINARY_TYPE_NONE) return "";
  return fmt::format("{}{}{}{}", kBinaryHeading, program.binary_type, digest(program.bitcode),
                     program.bitcode);
}

bool read_binary(std::string_view binary, Program& program) {
  const size_t start = kBinaryHeading.size() + 1 + digest("").size();
  if (!binary.starts_with(kBinaryHeading) || binary.size() < start) return false;
  program.binary_type = binary[kBinaryHeading.size()] - '0';
  program.bitcode = binary.substr(start);
  return binary == binary_of(program);
}

std::shared_ptr<Program> new_program(cl_context context) {
  auto program = std::make_shared<Program>();
  program->context = Context::of(context).share();
  return program;
}

void check_devices(cl_uint count, const cl_device_id* devices) {
  require((count == 0) == (devices == nullptr));
  for (cl_uint i = 0; i < count; ++i) check_device(devices[i]);
}

cl_program create_with_source(cl_context context, cl_uint count, const char** texts,
                              const size_t* lengths) {
  const auto program = new_program(context);
  require(count > 0 && texts != nullptr);
  std::string& source = program->source.emplace();
  for (cl_uint i = 0; i < count; ++i) {
    require(texts[i] != nullptr);
    source.append(texts[i], ::strnlen(texts[i], lengths != nullptr && lengths[i] != 0 ? lengths[i]
                                                                                      : SIZE_MAX));
  }
  return program->publish();
}

cl_program create_with_binary(cl_context context, cl_uint count, const cl_device_id* devices,
                              const size_t* lengths, const unsigned char** binaries,
                              cl_int* statuses) {
  const auto program = new_program(context);
  require(count > 0 && lengths != nullptr && binaries != nullptr);
  check_devices(count, devices);
  cl_int status = CL_INVALID_VALUE;
  if (lengths[0] > 0 && binaries[0] != nullptr) {
    status = read_binary({reinterpret_cast<const char*>(binaries[0]), lengths[0]}, *program)
                 ? CL_SUCCESS
                 : CL_INVALID_BINARY;
  }
  if (statuses != nullptr) std::fill_n(statuses, count, status);
  require(status == CL_SUCCESS, status);
  return program->publish();
}

cl_program create_with_built_in_kernels(cl_context context, cl_uint count,
                                        const cl_device_id* devices, const char* /*names*/) {
  Context::of(context);
  check_devices(count, devices);
  throw Failure{CL_INVALID_VALUE};
}

struct Request {
  cl_uint device_count;
  const cl_device_id* devices;
  const char* options;
  Notify notify;
  void* data;
};

/// Returns clang's flags.
std::vector<std::string> accept(Program& program, const Request& request, cl_int bad_options) {
  check_devices(request.device_count, request.devices);
  require(request.notify != nullptr || request.data == nullptr);
  require(program.kernel_objects == 0 && program.status != CL_BUILD_IN_PROGRESS,
          CL_INVALID_OPERATION);
  program.options = request.options != nullptr ? request.options : "";
  const auto flags = translate_options(program.options, bad_options == CL_INVALID_LINKER_OPTIONS);
  program.log =
      flags ? ""
            : fmt::format("error: not all of these are options of OpenCL's: {}\n", program.options);
  require(flags.has_value(), bad_options);
  return *flags;
}

/// `make_bitcode` is given the log. It runs without the mutex, as does the linker.
bool build(Program& program, const Request& request, cl_program_binary_type type,
           const std::function<std::string(std::string&)>& make_bitcode) {
  const std::shared_ptr<Program> kept = program.share();
  if (request.notify != nullptr)
    call_after_return(
        [request, handle = program.handle()] { request.notify(handle, request.data); });
  program.status = CL_BUILD_IN_PROGRESS;
  program.module = nullptr;
  std::string log;
  try {
    std::string bitcode;
    Executable executable;
    {
      const device::Unlocked unlocked(the_system().mutex());
      bitcode = make_bitcode(log);
      if (type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE) executable = make_executable(bitcode);
    }
    if (type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
      program.module = std::make_shared<device::Module>(device_at(program.context->home()),
                                                        device::Code{{std::move(executable.ptx)}});
    program.kernels = std::move(executable.kernels);
    program.bitcode = std::move(bitcode);
    program.binary_type = type;
    program.status = CL_BUILD_SUCCESS;
  } catch (const BuildFailure& failure) {
    log = failure.log;
  } catch (const std::exception& error) {
    log += fmt::format("error: {}\n", error.what());
  }
  program.log = std::move(log);
  if (program.status != CL_BUILD_SUCCESS) program.status = CL_BUILD_ERROR;
  return program.status == CL_BUILD_SUCCESS;
}

void build_program(cl_program handle, cl_uint count, const cl_device_id* devices,
                   const char* options, Notify notify, void* data) {
  Program& program = Program::of(handle);
  const Request request{count, devices, options, notify, data};
  const std::vector<std::string> flags = accept(program, request, CL_INVALID_BUILD_OPTIONS);
  const auto make_bitcode = [&](std::string& log) {
    return program.source ? compile_source(*program.source, flags, {}, log) : program.bitcode;
  };
  require(build(program, request, CL_PROGRAM_BINARY_TYPE_EXECUTABLE, make_bitcode),
          CL_BUILD_PROGRAM_FAILURE);
}

void compile_program(cl_program handle, cl_uint count, const cl_device_id* devices,
                     const char* options, cl_uint header_count, const cl_program* header_programs,
                     const char** header_names, Notify notify, void* data) {
  Program& program = Program::of(handle);
  require((header_count == 0) == (header_programs == nullptr) &&
          (header_count == 0) == (header_names == nullptr));
  const Request request{count, devices, options, notify, data};
  const std::vector<std::string> flags = accept(program, request, CL_INVALID_COMPILER_OPTIONS);
  require(program.source.has_value(), CL_INVALID_OPERATION);
  std::map<std::string, std::string> headers;
  for (cl_uint i = 0; i < header_count; ++i) {
    const Program& header = Program::of(header_programs[i]);
    require(header_names[i] != nullptr && header.source.has_value());
    headers.emplace(header_names[i], *header.source);
  }
  const auto make_bitcode = [&](std::string& log) {
    return compile_source(*program.source, flags, headers, log);
  };
  require(build(program, request, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, make_bitcode),
          CL_COMPILE_PROGRAM_FAILURE);
}

/// A link that fails still gives a program, which holds the log.
cl_program link_program(cl_context context, cl_uint count, const cl_device_id* devices,
                        const char* options, cl_uint input_count, const cl_program* inputs,
                        Notify notify, void* data, cl_int* status) {
  cl_program made = nullptr;
  const cl_int outcome = run_entry([&] {
    const auto program = new_program(context);
    const Request request{count, devices, options, notify, data};
    accept(*program, request, CL_INVALID_LINKER_OPTIONS);
    require(input_count > 0 && inputs != nullptr);
    std::vector<std::string> parts;
    for (cl_uint i = 0; i < input_count; ++i) {
      const Program& input = Program::of(inputs[i]);
      require(input.binary_type == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT ||
                  input.binary_type == CL_PROGRAM_BINARY_TYPE_LIBRARY,
              CL_INVALID_OPERATION);
      parts.push_back(input.bitcode);
    }
    made = program->publish();
    const bool is_library = program->options.find("-create-library") != std::string::npos;
    require(build(*program, request,
                  is_library ? CL_PROGRAM_BINARY_TYPE_LIBRARY : CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
                  [&](std::string& /*log*/) { return link_bitcode(parts); }),
            CL_LINK_PROGRAM_FAILURE);
  });
  if (status != nullptr) *status = outcome;
  return made;
}

Info program_info(const Program& program, cl_program_info name) {
  switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT: return program.references();
    case CL_PROGRAM_CONTEXT: return program.context->handle();
    case CL_PROGRAM_NUM_DEVICES: return static_cast<cl_uint>(program.context->devices.size());
    case CL_PROGRAM_DEVICES: return program.context->devices;
    case CL_PROGRAM_SOURCE: return program.source.value_or("");
    case CL_PROGRAM_IL: return std::vector<char>();
    case CL_PROGRAM_BINARY_SIZES:
      return std::vector<size_t>(program.context->devices.size(), binary_of(program).size());
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: return cl_bool{CL_FALSE};
    default: break;
  }
  require(name == CL_PROGRAM_NUM_KERNELS || name == CL_PROGRAM_KERNEL_NAMES);
  require(program.module != nullptr, CL_INVALID_PROGRAM_EXECUTABLE);
  if (name == CL_PROGRAM_NUM_KERNELS) return program.kernels.size();
  std::string names;
  for (const KernelInfo& kernel : program.kernels)
    names += (names.empty() ? "" : ";") + kernel.name;
  return names;
}

void get_program_info(cl_program handle, cl_program_info name, size_t size, void* value,
                      size_t* actual_size) {
  const Program& program = Program::of(handle);
  if (name != CL_PROGRAM_BINARIES)
    return program_info(program, name).deliver(size, value, actual_size);
  // Here the caller supplies the pointers, and the answer goes where they point.
  const size_t count = program.context->devices.size();
  require(value == nullptr || size >= count * sizeof(char*));
  if (actual_size != nullptr) *actual_size = count * sizeof(char*);
  for (size_t i = 0; value != nullptr && i < count; ++i) {
    if (char* const target = static_cast<char**>(value)[i])
      std::ranges::copy(binary_of(program), target);
  }
}

Info build_info(cl_program handle, cl_device_id device, cl_program_build_info name) {
  const Program& program = Program::of(handle);
  check_device(device);
  switch (name) {
    case CL_PROGRAM_BUILD_STATUS: return program.status;
    case CL_PROGRAM_BUILD_OPTIONS: return program.options;
    case CL_PROGRAM_BUILD_LOG: return program.log;
    case CL_PROGRAM_BINARY_TYPE: return program.binary_type;
    case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: return size_t{0};
    default: unknown_query();
  }
}

}  // namespace

void add_program_entries(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = entry<create_with_source>;
  table.clCreateProgramWithBinary = entry<create_with_binary>;
  table.clCreateProgramWithBuiltInKernels = entry<create_with_built_in_kernels>;
  table.clRetainProgram = entry<Program::retain_handle>;
  table.clReleaseProgram = entry<Program::release_handle>;
  table.clBuildProgram = entry<build_program>;
  table.clCompileProgram = entry<compile_program>;
  table.clLinkProgram = link_program;
  table.clGetProgramInfo = entry<get_program_info>;
  table.clGetProgramBuildInfo = entry<build_info>;
}

}  // namespace warpglass::api::opencl
