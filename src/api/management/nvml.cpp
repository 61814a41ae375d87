// NVML's queries about what a card is. Those about how it is doing just now, such as its
// temperature, answer "not supported", as they do on a real card that lacks the sensor.

#include <cstring>

#include "api/cuda/context.h"
#include "api/entry/binding.h"
#include "api/management/identity.h"

namespace warpglass::api {
namespace {

enum Status {
  Uninitialised = 1,
  InvalidArgument,
  NotSupported,
  NotFound = 6,
  TooSmall,
  WrongVersion = 25
};
enum ClockType { Graphics, Units, Memory, Video };

constexpr int kOwnStatus = 1 << 16;  ///< Tells NVML's statuses from those of shared helpers.
constexpr double kMilliwattsPerWatt = 1e3;

unsigned users = 0;
const std::array<char, exec::kMostDevices> kHandles{};

void expect(bool condition, Status otherwise) { require(condition, kOwnStatus + otherwise); }

unsigned index_of(const void* device) {
  const uintptr_t index =
      reinterpret_cast<uintptr_t>(device) - reinterpret_cast<uintptr_t>(kHandles.data());
  expect(index < device_count(), InvalidArgument);
  return index;
}

const gpu::Description& gpu_of(const void* device) {
  index_of(device);
  return the_gpu();
}

void write_text(char* buffer, unsigned size, const std::string& text) {
  expect(buffer != nullptr, InvalidArgument);
  expect(size > text.size(), TooSmall);
  std::memcpy(buffer, text.c_str(), text.size() + 1);
}

void initialise() { ++users; }
void shut_down() { --users; }
void get_count(unsigned* count) { at(count) = device_count(); }
void get_cuda_version(int* version) { at(version) = kApiVersion; }
void get_driver_version(char* text, unsigned size) {
  write_text(text, size, identity::kDriverVersion);
}

void get_own_version(char* text, unsigned size) {
  write_text(text, size, std::string("13.") + identity::kDriverVersion);
}

void get_by_index(unsigned index, const void** device) {
  expect(index < device_count(), InvalidArgument);
  at(device) = &kHandles[index];
}

void get_by_uuid(const char* uuid, const void** device) {
  unsigned index = 0;
  while (index < device_count() && &at(uuid) != identity::uuid_text(index)) ++index;
  expect(index < device_count(), NotFound);
  get_by_index(index, device);
}

void get_by_bus_id(const char* id, const void** device) {
  const std::optional<unsigned> index = identity::index_at_bus_id(&at(id));
  expect(index.has_value(), InvalidArgument);
  expect(*index < device_count(), NotFound);
  get_by_index(*index, device);
}

void get_index(const void* device, unsigned* index) { at(index) = index_of(device); }

void get_name(const void* device, char* text, unsigned size) {
  write_text(text, size, gpu_of(device).title);
}

void get_uuid(const void* device, char* text, unsigned size) {
  write_text(text, size, identity::uuid_text(index_of(device)));
}

void get_zero(const void* device, unsigned* value) {
  gpu_of(device);
  at(value) = 0;
}

void get_no_processes(const void* device, unsigned* count) { get_zero(device, count); }

struct MemoryInfo {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};

/// Each process counts its own allocations, so this is the caller's use alone.
void get_memory(const void* device, MemoryInfo* info) {
  const gpu::Dram& dram = gpu_of(device).dram;
  const uint64_t total = dram.share(dram.listed).count();
  const Bytes allocated = device_at(index_of(device)).memory().used();
  // A process that has allocated nothing is taken to have no context either.
  const Bytes free =
      (allocated > Bytes() ? dram.allocatable() : dram.share(dram.usable)) - allocated;
  at(info) = {total, std::min(total, free.count()), total - std::min(total, free.count())};
}

struct VersionedMemoryInfo {
  unsigned version;
  uint64_t total;
  uint64_t reserved;
  uint64_t free;
  uint64_t used;
};

void get_versioned_memory(const void* device, VersionedMemoryInfo* info) {
  constexpr unsigned kVersion = 2 << 24 | sizeof(VersionedMemoryInfo);
  MemoryInfo plain{};
  get_memory(device, &plain);
  expect(at(info).version == kVersion, WrongVersion);
  const uint64_t reserved = identity::reserved_memory().count();
  *info = {kVersion, plain.total, reserved, plain.free, plain.used - reserved};
}

struct PciInfo {
  char short_id[16];
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  char long_id[32];
};

void get_pci(const void* device, PciInfo* info) {
  const unsigned index = index_of(device);
  at(info) = {.bus = identity::bus_of(index)};
  write_text(info->short_id, sizeof info->short_id, identity::bus_id(index));
  write_text(info->long_id, sizeof info->long_id, identity::long_bus_id(index));
}

void get_capability(const void* device, unsigned* major, unsigned* minor) {
  at(major) = gpu_of(device).limits.compute_major;
  at(minor) = gpu_of(device).limits.compute_minor;
}

void get_clock(const void* device, ClockType type, unsigned* megahertz) {
  expect(type >= Graphics && type <= Video, InvalidArgument);
  expect(type != Video, NotSupported);
  at(megahertz) = static_cast<unsigned>(
      (type == Memory ? gpu_of(device).dram.clock : gpu_of(device).clock).count());
}

void get_power_limit(const void* device, unsigned* milliwatts) {
  at(milliwatts) = static_cast<unsigned>(gpu_of(device).power.limit_watts * kMilliwattsPerWatt);
}

void get_cores(const void* device, unsigned* cores) { at(cores) = gpu_of(device).fp32_lanes(); }
void get_bus_width(const void* device, unsigned* bits) { at(bits) = gpu_of(device).dram.pins; }
void get_link_width(const void* device, unsigned* lanes) { at(lanes) = gpu_of(device).host.lanes; }

void get_link_generation(const void* device, unsigned* generation) {
  at(generation) = gpu_of(device).host.pcie_generation;
}

void lack() { expect(false, NotSupported); }

const char* words_of(int status) {
  switch (status) {
    case 0: return "Success";
    case Uninitialised: return "Uninitialized";
    case InvalidArgument: return "Invalid Argument";
    case NotSupported: return "Not Supported";
    case 4: return "Insufficient Permissions";
    case 5: return "Already Initialized";
    case NotFound: return "Not Found";
    case TooSmall: return "Insufficient Size";
    case 9: return "Driver Not Loaded";
    case 10: return "Timeout";
    case 12: return "NVML Shared Library Not Found";
    case 13: return "Function Not Found";
    case 15: return "GPU is lost";
    case WrongVersion: return "Argument version mismatch";
    default: return "Unknown Error";
  }
}

const Bindings kBindings{
    bind<initialise, Needs::Nothing>("nvmlInit", "nvmlInit_v2", "nvmlInitWithFlags"),
    bind<shut_down>("nvmlShutdown"),
    bind_unguarded(words_of, "nvmlErrorString"),
    bind<get_driver_version>("nvmlSystemGetDriverVersion"),
    bind<get_own_version>("nvmlSystemGetNVMLVersion"),
    bind<get_cuda_version>("nvmlSystemGetCudaDriverVersion", "nvmlSystemGetCudaDriverVersion_v2"),
    bind<get_count>("nvmlDeviceGetCount", "nvmlDeviceGetCount_v2"),
    bind<get_by_index>("nvmlDeviceGetHandleByIndex", "nvmlDeviceGetHandleByIndex_v2"),
    bind<get_by_uuid>("nvmlDeviceGetHandleByUUID"),
    bind<get_by_bus_id>("nvmlDeviceGetHandleByPciBusId", "nvmlDeviceGetHandleByPciBusId_v2"),
    bind<get_name>("nvmlDeviceGetName"),
    bind<get_uuid>("nvmlDeviceGetUUID"),
    bind<get_index>("nvmlDeviceGetIndex", "nvmlDeviceGetMinorNumber"),
    bind<get_zero>("nvmlDeviceGetComputeMode", "nvmlDeviceGetMultiGpuBoard"),
    bind<get_no_processes>("nvmlDeviceGetComputeRunningProcesses_v3",
                           "nvmlDeviceGetGraphicsRunningProcesses_v3"),
    bind<get_memory>("nvmlDeviceGetMemoryInfo"),
    bind<get_versioned_memory>("nvmlDeviceGetMemoryInfo_v2"),
    bind<get_pci>("nvmlDeviceGetPciInfo_v3"),
    bind<get_capability>("nvmlDeviceGetCudaComputeCapability"),
    bind<get_clock>("nvmlDeviceGetClockInfo", "nvmlDeviceGetMaxClockInfo"),
    bind<get_power_limit>("nvmlDeviceGetPowerManagementLimit", "nvmlDeviceGetEnforcedPowerLimit",
                          "nvmlDeviceGetPowerManagementDefaultLimit"),
    bind<get_cores>("nvmlDeviceGetNumGpuCores"),
    bind<get_bus_width>("nvmlDeviceGetMemoryBusWidth"),
    bind<get_link_width>("nvmlDeviceGetMaxPcieLinkWidth", "nvmlDeviceGetCurrPcieLinkWidth"),
    bind<get_link_generation>("nvmlDeviceGetMaxPcieLinkGeneration",
                              "nvmlDeviceGetCurrPcieLinkGeneration"),
    bind<lack>("nvmlDeviceGetTemperature", "nvmlDeviceGetTemperatureThreshold",
               "nvmlDeviceGetFanSpeed", "nvmlDeviceGetPowerUsage", "nvmlDeviceGetUtilizationRates",
               "nvmlDeviceGetTotalEnergyConsumption"),
    bind<lack>("nvmlDeviceGetPerformanceState", "nvmlDeviceGetCurrentClocksThrottleReasons",
               "nvmlDeviceGetPersistenceMode", "nvmlDeviceGetMigMode", "nvmlDeviceGetEccMode",
               "nvmlDeviceGetSerial"),
    bind<lack>("nvmlDeviceGetNvLinkState", "nvmlDeviceGetNvLinkRemotePciInfo_v2",
               "nvmlDeviceGetNvLinkRemoteDeviceType", "nvmlDeviceGetGpuFabricInfoV",
               "nvmlDeviceGetFieldValues", "nvmlDeviceGetCpuAffinity"),
};

}  // namespace

const Face kManagementFace{
    [](Needs needs) { expect(needs == Needs::Nothing || users > 0, Uninitialised); },
    [] {
      const int status = status_of_exception(kOwnStatus + NotSupported);
      return status >= kOwnStatus ? status - kOwnStatus : int{InvalidArgument};
    }};

}  // namespace warpglass::api
