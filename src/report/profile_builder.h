#pragma once

#include <map>

#include "records/documents.h"
#include "records/entry.h"
#include "report/source_files.h"

namespace warpglass::report {

/// Fills a profile with what a program's processes recorded.
class ProfileBuilder {
 public:
  /// The work of several devices is recorded in no fixed order, so it is listed device by device.
  ProfileBuilder(records::Profile& profile, unsigned devices)
      : profile_(profile), lists_by_device_(devices > 1) {}

  void add(records::Entry& entry);
  void finish();

 private:
  using Totals = std::map<std::string, records::Total>;

  struct HeldWork {
    records::List<records::Launch> launches;
    records::List<records::LibraryCall> calls;
    records::List<records::Transfer> transfers;
  };

  bool hold(const records::Entry& entry);
  void take(records::Entry& entry);
  /// `name` stands for the operator if there is none.
  void add_to_totals(const records::Caller& caller, const std::string& name, Nanoseconds time);
  void number_process(records::Placement& placement);

  records::Profile& profile_;
  bool lists_by_device_;
  std::map<std::pair<unsigned, int64_t>, HeldWork> held_;  ///< By device and process.
  SourceFiles sources_;
  std::map<int64_t, int64_t> process_numbers_;
  std::map<std::string, uint64_t> untimed_calls_;
  Totals ranges_;
  Totals operators_;
  Totals python_lines_;
  bool has_operators_ = false;
};

}  // namespace warpglass::report
