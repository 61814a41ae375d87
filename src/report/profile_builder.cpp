#include "report/profile_builder.h"

namespace warpglass::report {
namespace {

constexpr size_t kMostLinesInPage = 100'000;

}  // namespace

/// From 0, in place of its id, so that a report repeats exactly.
void ProfileBuilder::number_process(records::Placement& placement) {
  placement.process =
      process_numbers_.try_emplace(placement.process, process_numbers_.size()).first->second;
}

void ProfileBuilder::add(records::Entry& entry) {
  if (auto* launch = std::get_if<records::Launch>(&entry)) {
    number_process(launch->placement);
    for (records::CostlyLine& line : launch->lines)
      line.text = sources_.text_at(line.file, line.line);
    profile_.kernel_time += launch->time;
    profile_.launches.push_back(*launch);
  } else if (auto* transfer = std::get_if<records::Transfer>(&entry)) {
    number_process(transfer->placement);
    profile_.transfer_time += transfer->time;
    profile_.transfers.push_back(*transfer);
  } else if (const auto* call = std::get_if<records::UntimedCall>(&entry)) {
    ++untimed_calls_[call->function];
  } else if (const auto* details = std::get_if<records::Details>(&entry)) {
    // The page draws only the last of each kernel's.
    std::erase_if(profile_.details,
                  [&](const records::Details& other) { return other.symbol == details->symbol; });
    profile_.details.push_back(*details);
  }
}

void ProfileBuilder::finish() {
  for (const auto& [function, calls] : untimed_calls_) profile_.not_simulated.add(function, calls);
  if (profile_.details.empty()) return;
  for (const auto& [path, lines] : sources_.all()) {
    if (lines.size() <= kMostLinesInPage) profile_.sources.add(path, lines);
  }
}

}  // namespace warpglass::report
