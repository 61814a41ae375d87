#include "report/csv.h"

#include <span>

#include "report/format.h"

namespace warpglass::report {
namespace {

/// Calls `visit(column, cell)` for a field that has a cell, or for each of a launch's counters.
template <class Field>
void visit_cells(std::string_view key, const Field& field, records::Presence presence,
                 auto& visit) {
  std::string cell;
  if constexpr (std::is_same_v<Field, records::Named<double>>) {
    if (presence != records::Spread) return;
    for (const auto& [name, value] : field) {
      records::append_counter(cell, value);
      visit(name, std::exchange(cell, {}));
    }
  } else if constexpr (records::kIsA<Field, Quantity>) {
    visit_cells(key, field.count(), presence, visit);
  } else if constexpr (std::is_same_v<Field, records::Dim3>) {
    visit(key, format_size(field));
  } else if constexpr (std::is_same_v<Field, double>) {
    records::append_json(cell, field);
    visit(key, cell);
  } else if constexpr (std::is_integral_v<Field> || std::is_same_v<Field, std::string>) {
    visit(key, fmt::format("{}", field));
  }
}

void for_each_cell(const records::Launch& launch, auto visit) {
  records::Launch::fields(launch,
                          [&](const char* key, const auto& field, records::Presence presence) {
                            visit_cells(key, field, presence, visit);
                          });
}

void for_each_cell(const records::LibraryCall& call, auto visit) {
  records::LibraryCall::fields(
      call, [&](std::string_view key, const auto& field, records::Presence presence) {
        visit_cells(key == "function" ? "kernel" : key, field, presence, visit);
      });
}

/// Those of the first launch, and one more if a library was called.
Row columns_of(std::span<const records::Profile* const> profiles) {
  const auto timed = std::ranges::find_if(
      profiles, [](const records::Profile* profile) { return !profile->launches.empty(); });
  const bool has_calls = std::ranges::any_of(
      profiles, [](const records::Profile* profile) { return !profile->library_calls.empty(); });
  if (timed == profiles.end() && !has_calls) return {"kernel", "time_ns"};
  Row columns;
  for_each_cell(timed != profiles.end() ? (*timed)->launches.front() : records::Launch(),
                [&](std::string_view column, const std::string&) { columns.emplace_back(column); });
  if (has_calls) columns.emplace_back("shape");
  return columns;
}

/// `row`, and then the values that a launch or a library call has for the columns.
std::string line_of(Row row, const auto& work, const Row& columns) {
  const size_t first = row.size();
  row.resize(first + columns.size());
  size_t next = 0;
  for_each_cell(work, [&](std::string_view column, std::string cell) {
    if (next >= columns.size() || columns[next] != column)
      next = std::ranges::find(columns, column) - columns.begin();
    if (next < columns.size()) row[first + next++] = std::move(cell);
  });
  return csv_line(row);
}

Row joined(Row row, const Row& more) {
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

}  // namespace

void write_csv(const records::Profile& profile, const records::Sink& sink) {
  const Row columns = columns_of(std::array{&profile});
  sink(csv_line(joined({"launch"}, columns)));
  size_t number = 0;
  profile.launches.for_each([&](const records::Launch& launch) {
    sink(line_of({std::to_string(number++)}, launch, columns));
  });
  profile.library_calls.for_each(
      [&](const records::LibraryCall& call) { sink(line_of(Row(1), call, columns)); });
}

void write_csv(const records::Comparison& comparison, const records::Sink& sink) {
  std::vector<const records::Profile*> profiles;
  profiles.reserve(comparison.runs.size());
  for (const records::ComparedRun& run : comparison.runs) profiles.push_back(&run);
  const Row columns = columns_of(profiles);
  Row heading{"gpu"};
  for (const auto& [key, value] : comparison.runs.at(0).set) heading.push_back(key);
  sink(csv_line(joined(joined(heading, {"outcome"}), columns)));
  for (const records::ComparedRun& run : comparison.runs) {
    Row start{run.gpu};
    for (const auto& [key, value] : run.set) start.push_back(value);
    start.emplace_back(name_of(run.outcome));
    if (run.launches.empty() && run.library_calls.empty())
      sink(csv_line(joined(start, Row(columns.size()))));
    const auto write = [&](const auto& work) { sink(line_of(start, work, columns)); };
    run.launches.for_each(write);
    run.library_calls.for_each(write);
  }
}

void write_csv(const records::Check& check, const records::Sink& sink) {
  sink(csv_line({"kind", "kernel", "file", "line", "count", "message", "advice"}));
  for (const records::Finding& finding : check.findings) {
    const records::Event& event = finding.event;
    sink(csv_line({finding.kind, event.kernel, event.place.file, std::to_string(event.place.line),
                   std::to_string(finding.count), finding.message, finding.advice}));
  }
}

}  // namespace warpglass::report
