// The one platform and its devices.

#include <fmt/ranges.h>

#include "api/opencl/capabilities.h"
#include "api/opencl/entry.h"
#include "api/opencl/xe_extension.h"
#include "api/visible_devices.h"

namespace warpglass::api::opencl {
namespace {

using namespace std::string_literals;

constexpr cl_version kVersion = CL_MAKE_VERSION(3, 0, 0);
constexpr cl_device_fp_config kFloatConfiguration = CL_FP_DENORM | CL_FP_INF_NAN |
                                                    CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO |
                                                    CL_FP_ROUND_TO_INF | CL_FP_FMA;

cl_name_version named(const std::string& name, cl_version version) {
  cl_name_version entry{version};
  name.copy(entry.name, sizeof entry.name - 1);
  return entry;
}

std::vector<cl_name_version> with_versions(const std::vector<std::string>& names,
                                           cl_version version) {
  std::vector<cl_name_version> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) entries.push_back(named(name, version));
  return entries;
}

void check_platform(cl_platform_id platform) {
  require(platform == nullptr || platform == the_platform(), CL_INVALID_PLATFORM);
}

Handle* device_handles() {
  static std::array<Handle, exec::kMostDevices> handles;
  return handles.data();
}

template <class Id>
void list_all(const std::vector<Id>& all, cl_uint capacity, Id* list, cl_uint* count) {
  require((list != nullptr || count != nullptr) && (list == nullptr || capacity > 0));
  if (list != nullptr) std::copy_n(all.begin(), std::min<size_t>(all.size(), capacity), list);
  if (count != nullptr) *count = all.size();
}

void get_platforms(cl_uint capacity, cl_platform_id* list, cl_uint* count) {
  list_all({the_platform()}, capacity, list, count);
}

void get_devices(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id* list,
                 cl_uint* count) {
  check_platform(platform);
  require((list != nullptr || count != nullptr) && (list == nullptr || capacity > 0));
  if (count != nullptr) *count = 0;
  list_all(devices_of_type(type), capacity, list, count);
}

Info platform_info(cl_platform_id platform, cl_platform_info name) {
  check_platform(platform);
  switch (name) {
    case CL_PLATFORM_PROFILE: return "FULL_PROFILE"s;
    case CL_PLATFORM_VERSION: return "OpenCL 3.0 Warpglass " WARPGLASS_VERSION ""s;
    case CL_PLATFORM_NUMERIC_VERSION: return kVersion;
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VENDOR: return "Warpglass"s;
    case CL_PLATFORM_EXTENSIONS: return "cl_khr_icd"s;
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
      return with_versions({"cl_khr_icd"}, CL_MAKE_VERSION(1, 0, 0));
    case CL_PLATFORM_HOST_TIMER_RESOLUTION: return cl_ulong{0};
    case CL_PLATFORM_ICD_SUFFIX_KHR: return "WARPGLASS"s;
    default: unknown_query();
  }
}

cl_uint vendor_id() {
  const std::string& vendor = gpu().vendor;
  return vendor == "NVIDIA" ? 0x10de : vendor == "AMD" ? 0x1002 : vendor == "Intel" ? 0x8086 : 0;
}

/// What the description decides.
std::optional<Info> described_info(cl_device_info name) {
  const size_t threads = gpu().limits.threads_per_block;
  switch (name) {
    case CL_DEVICE_NAME: return gpu().title;
    case CL_DEVICE_VENDOR: return gpu().vendor;
    case CL_DEVICE_VENDOR_ID: return vendor_id();
    case CL_DEVICE_MAX_COMPUTE_UNITS: return cl_uint{gpu().units};
    case CL_DEVICE_MAX_CLOCK_FREQUENCY: return static_cast<cl_uint>(gpu().clock.count());
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
      return std::vector{threads, threads, std::min<size_t>(threads, gpu().limits.block_depth)};
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return threads;
    case CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return size_t{gpu().unit.wave_width};
    case CL_DEVICE_MAX_NUM_SUB_GROUPS:
      return static_cast<cl_uint>(divide_rounding_up(threads, gpu::kWarpSize));
    case CL_DEVICE_GLOBAL_MEM_SIZE: return cl_ulong{global_memory().count()};
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return cl_ulong{max_allocation().count()};
    case CL_DEVICE_GLOBAL_MEM_CACHE_TYPE:
      return static_cast<cl_uint>(gpu().l2.size == Bytes() ? CL_NONE : CL_READ_WRITE_CACHE);
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE: return static_cast<cl_uint>(gpu().l2.line.count());
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: return cl_ulong{gpu().l2.size.count()};
    case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: return cl_ulong{gpu().limits.constant.count()};
    case CL_DEVICE_LOCAL_MEM_SIZE: return cl_ulong{gpu().limits.shared_per_block.count()};
    case CL_DEVICE_HOST_UNIFIED_MEMORY: return cl_bool{gpu().host.pcie_generation == 0};
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE: return cl_uint{has_doubles()};
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF: return cl_uint{has_halves() ? 2U : 0U};
    case CL_DEVICE_DOUBLE_FP_CONFIG: return has_doubles() ? kFloatConfiguration : 0;
    case CL_DEVICE_HALF_FP_CONFIG: return has_halves() ? kFloatConfiguration : 0;
    case CL_DEVICE_EXTENSIONS: return fmt::format("{}", fmt::join(extensions(), " "));
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
      return with_versions(extensions(), CL_MAKE_VERSION(1, 0, 0));
    case CL_DEVICE_OPENCL_C_FEATURES: return with_versions(language_features(), kVersion);
    default: return std::nullopt;
  }
}

/// The optional features that the device lacks.
std::optional<Info> absent_info(cl_device_info name) {
  switch (name) {
    case CL_DEVICE_ERROR_CORRECTION_SUPPORT:
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
    case CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS:
    case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
    case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
    case CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE:
    case CL_DEVICE_MAX_ON_DEVICE_QUEUES:
    case CL_DEVICE_MAX_ON_DEVICE_EVENTS:
    case CL_DEVICE_MAX_PIPE_ARGS:
    case CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS:
    case CL_DEVICE_PIPE_MAX_PACKET_SIZE:
    case CL_DEVICE_PIPE_SUPPORT:
    case CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT:
    case CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT:
    case CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT:
    case CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT: return cl_uint{0};
    case CL_DEVICE_PARENT_DEVICE:
    case CL_DEVICE_PARTITION_PROPERTIES:
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
    case CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE:
    case CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES:
    case CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES:
    case CL_DEVICE_SVM_CAPABILITIES: return cl_ulong{0};
    case CL_DEVICE_BUILT_IN_KERNELS:
    case CL_DEVICE_IL_VERSION: return ""s;
    case CL_DEVICE_PARTITION_TYPE:
    case CL_DEVICE_ILS_WITH_VERSION:
    case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION: return std::vector<char>();
    default: return std::nullopt;
  }
}

Info device_info(cl_device_id device, cl_device_info name) {
  check_device(device);
  if (auto info = described_info(name)) return *info;
  if (auto info = absent_info(name)) return *info;
  switch (name) {
    case CL_DEVICE_TYPE: return cl_device_type{CL_DEVICE_TYPE_GPU};
    case CL_DEVICE_PLATFORM: return the_platform();
    case CL_DEVICE_PROFILE: return "FULL_PROFILE"s;
    case CL_DEVICE_VERSION: return "OpenCL 3.0 Warpglass"s;
    case CL_DEVICE_NUMERIC_VERSION: return kVersion;
    case CL_DRIVER_VERSION: return std::string(WARPGLASS_VERSION);
    case CL_DEVICE_OPENCL_C_VERSION: return "OpenCL C 1.2 "s;
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
      return std::vector{named("OpenCL C", CL_MAKE_VERSION(1, 0, 0)),
                         named("OpenCL C", CL_MAKE_VERSION(1, 1, 0)),
                         named("OpenCL C", CL_MAKE_VERSION(1, 2, 0)), named("OpenCL C", kVersion)};
    // The specification's way to say that it has passed no conformance test.
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: return "v0000-01-01-00"s;
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_INT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_REFERENCE_COUNT: return cl_uint{1};
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_ENDIAN_LITTLE:
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_LINKER_AVAILABLE:
    case CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
    case CL_DEVICE_PREFERRED_INTEROP_USER_SYNC: return cl_bool{CL_TRUE};
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: return cl_uint{3};
    case CL_DEVICE_ADDRESS_BITS: return cl_uint{64};
    case CL_DEVICE_MAX_READ_IMAGE_ARGS:
    case CL_DEVICE_MAX_WRITE_IMAGE_ARGS: return cl_uint{128};
    case CL_DEVICE_MAX_SAMPLERS:
    case CL_DEVICE_MAX_CONSTANT_ARGS: return cl_uint{32};
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT: return kMaxImage2d;
    case CL_DEVICE_IMAGE3D_MAX_WIDTH:
    case CL_DEVICE_IMAGE3D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_DEPTH: return kMaxImage3d;
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: return kMaxImageBuffer;
    case CL_DEVICE_IMAGE_MAX_ARRAY_SIZE: return kMaxImageLayers;
    case CL_DEVICE_MAX_PARAMETER_SIZE: return kMaxParameterBytes;
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return cl_uint{8 * kBaseAlignmentBytes};
    case CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: return cl_uint{kBaseAlignmentBytes};
    case CL_DEVICE_SINGLE_FP_CONFIG:
      return cl_device_fp_config{kFloatConfiguration | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT};
    case CL_DEVICE_LOCAL_MEM_TYPE: return cl_uint{CL_LOCAL};
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION: return size_t{1};
    case CL_DEVICE_PRINTF_BUFFER_SIZE: return size_t{kMiB.count()};
    case CL_DEVICE_EXECUTION_CAPABILITIES: return cl_bitfield{CL_EXEC_KERNEL};
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
      return cl_bitfield{CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
    case CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES:
    case CL_DEVICE_ATOMIC_FENCE_CAPABILITIES:
      return cl_bitfield{CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL |
                         CL_DEVICE_ATOMIC_ORDER_SEQ_CST | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP |
                         CL_DEVICE_ATOMIC_SCOPE_DEVICE};
    default: unknown_query();
  }
}

void create_sub_devices(cl_device_id device, const cl_device_partition_property* /*properties*/,
                        cl_uint /*capacity*/, cl_device_id* /*list*/, cl_uint* /*count*/) {
  check_device(device);
  throw Failure{CL_INVALID_VALUE};
}

void unload_compiler() {}
void unload_platform_compiler(cl_platform_id platform) {
  require(platform == the_platform(), CL_INVALID_PLATFORM);
}

void* find_extension(const char* name) {
  const std::string_view wanted = name != nullptr ? name : "";
  if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(entry<get_platforms>);
  if (wanted == "clGetKernelSubGroupInfoKHR")
    return reinterpret_cast<void*>(dispatch_table().clGetKernelSubGroupInfo);
  return nullptr;
}

}  // namespace

cl_platform_id the_platform() {
  static Handle handle;
  return reinterpret_cast<cl_platform_id>(&handle);
}

const std::vector<cl_device_id>& all_devices() {
  static const auto& devices = *new std::vector<cl_device_id>([] {
    std::vector<cl_device_id> listed;
    // The only device may be another vendor's, which the variable would not hide.
    for (const unsigned index : device_count() == 1 ? std::vector{0U} : read_visible_devices())
      listed.push_back(reinterpret_cast<cl_device_id>(device_handles() + index));
    return listed;
  }());
  return devices;
}

unsigned index_of(cl_device_id device) {
  require(std::ranges::count(all_devices(), device) > 0, CL_INVALID_DEVICE);
  return reinterpret_cast<Handle*>(device) - device_handles();
}

std::vector<cl_device_id> devices_of_type(cl_device_type type) {
  require(type == CL_DEVICE_TYPE_ALL || (type != 0 && type < 2 * CL_DEVICE_TYPE_CUSTOM),
          CL_INVALID_DEVICE_TYPE);
  require((type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)) != 0 && !all_devices().empty(),
          CL_DEVICE_NOT_FOUND);
  return (type & CL_DEVICE_TYPE_GPU) != 0 ? all_devices() : std::vector{all_devices().front()};
}

std::vector<std::string> extensions() {
  std::vector<std::string> names = {"cl_khr_icd",
                                    "cl_khr_byte_addressable_store",
                                    "cl_khr_3d_image_writes",
                                    "cl_khr_global_int32_base_atomics",
                                    "cl_khr_global_int32_extended_atomics",
                                    "cl_khr_local_int32_base_atomics",
                                    "cl_khr_local_int32_extended_atomics",
                                    "cl_khr_int64_base_atomics",
                                    "cl_khr_int64_extended_atomics",
                                    "cl_khr_subgroups",
                                    "cl_khr_subgroup_shuffle",
                                    "cl_khr_subgroup_shuffle_relative"};
  if (has_doubles()) names.emplace_back("cl_khr_fp64");
  if (has_halves()) names.emplace_back("cl_khr_fp16");
  if (has_xe_extension()) names.emplace_back(kXeExtension);
  return names;
}

std::vector<std::string> language_features() {
  std::vector<std::string> names = {"__opencl_c_int64",
                                    "__opencl_c_images",
                                    "__opencl_c_3d_image_writes",
                                    "__opencl_c_subgroups",
                                    "__opencl_c_atomic_order_acq_rel",
                                    "__opencl_c_atomic_order_seq_cst",
                                    "__opencl_c_atomic_scope_device"};
  if (has_doubles()) names.emplace_back("__opencl_c_fp64");
  return names;
}

void add_platform_entries(cl_icd_dispatch& table) {
  table.clGetPlatformIDs = entry<get_platforms>;
  table.clGetPlatformInfo = entry<platform_info>;
  table.clGetDeviceIDs = entry<get_devices>;
  table.clGetDeviceInfo = entry<device_info>;
  table.clCreateSubDevices = entry<create_sub_devices>;
  table.clRetainDevice = table.clReleaseDevice = entry<check_device>;
  table.clUnloadCompiler = entry<unload_compiler>;
  table.clUnloadPlatformCompiler = entry<unload_platform_compiler>;
  table.clGetExtensionFunctionAddress = find_extension;
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id, const char* name) {
    return find_extension(name);
  };
}

}  // namespace warpglass::api::opencl
