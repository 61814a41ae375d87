#pragma once

#include <functional>
#include <list>
#include <string>

#include "cli/command.h"
#include "records/json/write.h"
#include "report/page.h"

namespace warpglass::cli {

/// The page of these documents, whichever commands made them.
void write_html(const std::vector<report::PageData>& documents, const records::Sink& sink);

/// The options that also write a command's report to a file, such as --json and --csv.
class Outputs {
 public:
  using Writer = std::function<void(const records::Sink&)>;

  /// Adds option `name`, which takes a file or "-". A path that cannot be written is refused at
  /// once, not after a long run.
  void declare(Options& options, const std::string& name, const std::string& format, Writer write);

  /// These write `document` as it is when `write` is called.
  void declare_json(Options& options, const auto& document) {
    declare(options, "--json", "JSON",
            [&document](const records::Sink& sink) { records::write_json(document, sink); });
  }
  void declare_html(Options& options, const auto& document) {
    declare(options, "--html", "HTML", [&document](const records::Sink& sink) {
      write_html({report::page_data(document)}, sink);
    });
  }

  bool is_wanted(const std::string& name) const;
  bool uses_standard_output() const;
  std::vector<std::string> paths() const;

  /// Writes every file that was asked for; one that fails does not stop the others. Then it
  /// prints `text`, unless a report goes to standard output.
  void write(const std::string& text = "") const;

 private:
  struct Output {
    std::string name;
    Writer write;
    std::string path;
  };

  std::list<Output> outputs_;
};

}  // namespace warpglass::cli
