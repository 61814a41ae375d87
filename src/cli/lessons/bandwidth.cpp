// Theoretical and effective bandwidth, and the price of the host link.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "cli/probing.h"
#include "gpu/load.h"
#include "lab/kernels.h"
#include "probe/questions.h"
#include "report/format.h"
#include "report/gpus.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

/// Of x and y to the device, and of y back.
Nanoseconds copy_time(const gpu::Description& gpu, Bytes vector) {
  return timing::time_transfer(gpu, timing::Direction::HostToDevice, vector, true) * 2 +
         timing::time_transfer(gpu, timing::Direction::DeviceToHost, vector, true);
}

std::string teach(Json& document) {
  const gpu::Description gpu = gpu::load("rtx4090");
  const double peak = gpu.dram.bandwidth.count();
  std::vector<report::Row> rows{{"Floats", "Moved", "Time", "Effective", "Of peak", "Limiter"}};
  Nanoseconds kernel_time;
  Bytes vector;
  for (const uint32_t count :
       {1U << 12, 1U << 14, 1U << 16, 1U << 18, 1U << 20, 1U << 22, 1U << 24, 1U << 26}) {
    const analysis::LaunchProfile profile = lab::run_saxpy(gpu, count);
    kernel_time = profile.time;
    vector = Bytes(count * sizeof(float));
    const double effective = static_cast<double>((vector * 3).count()) / kernel_time.count();
    rows.push_back({std::to_string(count), format_bytes(vector * 3),
                    report::format_time(kernel_time), report::format_rate(effective * 1e9, "B/s"),
                    fmt::format("{:.0f}%", 100 * effective / peak),
                    std::string(name_of(profile.limiter))});
    document["saxpy"].push_back({{"floats", count},
                                 {"time_ns", kernel_time.count()},
                                 {"bandwidth", effective},
                                 {"dram_bytes", profile.dram_traffic.count()},
                                 {"copy_time_ns", copy_time(gpu, vector).count()}});
  }
  const Nanoseconds copies = copy_time(gpu, vector);
  document["dram_bandwidth"] = peak;
  document["host_bandwidth"] = gpu.host.bandwidth.count();
  document["copy_time_ns"] = copies.count();

  return paragraph(fmt::format(
             "Bandwidth on the RTX 4090. Its {} has {} data pins at {} MHz. Each pin sends on both "
             "edges of the clock, and PAM4's four levels carry two bits each time, so the peak is "
             "{} x {} MHz x 4 / 8 = {:.0f} GB/s.",
             gpu.dram.kind, gpu.dram.pins, gpu.dram.clock.count(), gpu.dram.pins,
             gpu.dram.clock.count(), peak)) +
         paragraph(
             "Effective bandwidth is the bytes read and written, over the time. SAXPY (y = a x + "
             "y) reads 8 bytes and writes 4 for each float. A small one is mostly the launch's "
             "fixed "
             "cost; a middling one seems to beat the peak, as its writes are still in the L2 when "
             "it ends; a large one loses only what DRAM "
             "spends on refresh and on turning from reads to writes:") +
         report::table(rows, "rrrrrl") + "\n" +
         paragraph(
             fmt::format("The host is further away. PCIe {}.0 x{} carries at most {:.3f} GB/s, and "
                         "real copies reach {:.1f}. So copying the largest x and y in and y out "
                         "takes {}: {:.0f} times as long as the kernel. Keep data "
                         "on the device.",
                         gpu.host.pcie_generation, gpu.host.lanes, gpu.host.bandwidth.count(),
                         (gpu.host.bandwidth * gpu.host.efficiency).count(),
                         report::format_time(copies), copies / kernel_time));
}

void illustrate(Json& pictures) {
  for (const char* name : {"8800gtx", "hd6950", "rx6900xt", "rtx4090"}) {
    const gpu::Description gpu = gpu::load(name);
    pictures["boards"].push_back(
        {{"machine", report::structure_of(gpu)},
         {"measured",
          ask_probe(gpu, {{"copy", probe::copy()}, {"dram", probe::read(kGiB, gpu.units)}})}});
  }
  for (const std::string signalling : {"sdr", "ddr", "pam4"}) {
    const gpu::Description gpu = gpu::load("rtx4090", std::vector{"dram.signalling=" + signalling});
    pictures["signals"].push_back(report::structure_of(gpu)["dram"]);
  }
}

const LessonRegistration kRegistration({"bandwidth", 30,
                                        "SAXPY against the RTX 4090's peak, and the cost of PCIe",
                                        teach, illustrate});

}  // namespace
}  // namespace warpglass::cli
