#pragma once

#include <map>

#include "records/documents.h"
#include "records/entry.h"
#include "report/source_files.h"

namespace warpglass::report {

/// Fills a profile with what a program's processes recorded.
class ProfileBuilder {
 public:
  explicit ProfileBuilder(records::Profile& profile) : profile_(profile) {}

  void add(records::Entry& entry);
  void finish();

 private:
  using Totals = std::map<std::string, records::Total>;

  /// `name` stands for the operator if there is none.
  void add_to_totals(const records::Caller& caller, const std::string& name, Nanoseconds time);
  void number_process(records::Placement& placement);

  records::Profile& profile_;
  SourceFiles sources_;
  std::map<int64_t, int64_t> process_numbers_;
  std::map<std::string, uint64_t> untimed_calls_;
  Totals ranges_;
  Totals operators_;
  Totals python_lines_;
  bool has_operators_ = false;
};

}  // namespace warpglass::report
