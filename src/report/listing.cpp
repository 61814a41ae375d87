#include "report/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "records/kernels.h"
#include "report/format.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

constexpr size_t kInstructionWidth = 56;
constexpr double kLeastShare = 0.0005;

std::string figure(double value) { return value == 0 ? "" : fmt::format("{:.1f}", value); }

std::string listing_text(const records::Details& details) {
  std::map<unsigned, std::string> places;
  for (const auto& line : details.ptx) {
    if (line.line != 0) places[line.ptx_line] = format_place(line.file, line.line);
  }
  std::vector<Row> rows{
      {"Line", "Instruction", "Runs", "Time", "Mostly", "Lanes", "Sectors", "Conflicts"}};
  std::string last_place;
  for (const records::MachineInstruction& each : details.instructions) {
    const std::string& place = places[each.ptx_line];
    const bool is_costly = each.share >= kLeastShare;
    rows.push_back({std::exchange(last_place, place) == place ? "" : place,
                    printable(each.text, kInstructionWidth), fmt::format("{:.0f}", each.executions),
                    is_costly ? fmt::format("{:.1f}%", 100 * each.share) : "",
                    is_costly ? each.stall : "", fmt::format("{:.0f}", each.active_lanes),
                    figure(each.sectors), figure(each.conflicts)});
  }
  return table(rows, "llrrlrrr");
}

}  // namespace

std::string listings_text(const records::Profile& profile) {
  std::string text;
  for (const records::Kernel& kernel : kernels_of(profile.launches, records::Grouping::BySymbol)) {
    const records::Launch& launch = kernel.longest;
    const auto details =
        std::ranges::find(profile.details, launch.symbol, &records::Details::symbol);
    if (details == profile.details.end()) continue;
    text += fmt::format("\n{}, {}\n{}", printable(launch.name),
                        launch.code == "listing" ? "as ptxas assembles it"
                                                 : "as its compiler is estimated to make it",
                        listing_text(*details));
  }
  return text;
}

}  // namespace warpglass::report
