#include "report/profile_builder.h"

#include <fmt/core.h>

#include <set>

namespace warpglass::report {
namespace {

constexpr size_t kMostLinesInPage = 100'000;

void add_to(records::Total& total, Nanoseconds time) {
  total.time += time;
  ++total.count;
}

std::vector<records::Total> costliest_first(const std::map<std::string, records::Total>& totals) {
  std::vector<records::Total> sorted;
  sorted.reserve(totals.size());
  for (const auto& [name, total] : totals) sorted.push_back({name, total.time, total.count});
  std::ranges::stable_sort(sorted, std::greater(), &records::Total::time);
  return sorted;
}

/// PyTorch's `emit_nvtx` numbers each range.
std::string without_numbering(const std::string& range) {
  return range.substr(0, std::min(range.find(", seq = "), range.find(", op_id = ")));
}

}  // namespace

/// From 0, in place of its id, so that a report repeats exactly.
void ProfileBuilder::number_process(records::Placement& placement) {
  placement.process =
      process_numbers_.try_emplace(placement.process, process_numbers_.size()).first->second;
}

void ProfileBuilder::add_to_totals(const records::Caller& caller, const std::string& name,
                                   Nanoseconds time) {
  const std::string& operation = caller.operator_name.empty() ? name : caller.operator_name;
  has_operators_ |= !caller.operator_name.empty();
  add_to(operators_[operation], time);
  std::set<std::string> ranges;
  for (const std::string& range : caller.ranges) ranges.insert(without_numbering(range));
  if (ranges.empty()) ranges.insert(operation);
  for (const std::string& range : ranges) add_to(ranges_[range], time);
  if (caller.line != 0) add_to(python_lines_[fmt::format("{}:{}", caller.file, caller.line)], time);
}

bool ProfileBuilder::hold(const records::Entry& entry) {
  const auto hold_in = [&]<class Work>(records::List<Work> HeldWork::* list) {
    const auto* work = std::get_if<Work>(&entry);
    if (work != nullptr)
      (held_[{work->placement.device, work->placement.process}].*list).push_back(*work);
    return work != nullptr;
  };
  return hold_in(&HeldWork::launches) || hold_in(&HeldWork::calls) || hold_in(&HeldWork::transfers);
}

void ProfileBuilder::add(records::Entry& entry) {
  if (!lists_by_device_ || !hold(entry)) take(entry);
}

void ProfileBuilder::take(records::Entry& entry) {
  if (auto* launch = std::get_if<records::Launch>(&entry)) {
    number_process(launch->placement);
    for (records::CostlyLine& line : launch->lines)
      line.text = sources_.text_at(line.file, line.line);
    profile_.kernel_time += launch->time;
    profile_.launches.push_back(*launch);
    add_to_totals(launch->caller, launch->label.empty() ? launch->kernel : launch->label,
                  launch->time);
  } else if (auto* timed = std::get_if<records::LibraryCall>(&entry)) {
    number_process(timed->placement);
    profile_.library_time += timed->time;
    profile_.library_calls.push_back(*timed);
    add_to_totals(timed->caller, timed->function, timed->time);
  } else if (const auto* peak = std::get_if<records::PeakMemory>(&entry)) {
    if (peak->bytes > profile_.peak_memory.bytes) profile_.peak_memory = *peak;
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
  const auto take_copy = [this](records::Entry entry) { take(entry); };
  for (const auto& [place, work] : std::exchange(held_, {})) {
    work.launches.for_each(take_copy);
    work.calls.for_each(take_copy);
    work.transfers.for_each(take_copy);
  }
  profile_.gpu_time = profile_.total_time();
  profile_.ranges = costliest_first(ranges_);
  if (has_operators_) profile_.operators = costliest_first(operators_);
  profile_.python_lines = costliest_first(python_lines_);
  for (const auto& [function, calls] : untimed_calls_) profile_.not_simulated.add(function, calls);
  if (profile_.details.empty()) return;
  for (const auto& [path, lines] : sources_.all()) {
    if (lines.size() <= kMostLinesInPage) profile_.sources.add(path, lines);
  }
}

}  // namespace warpglass::report
