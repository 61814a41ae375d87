#pragma once

#include <list>
#include <mutex>
#include <set>
#include <string>

#include "device/session/ledger.h"
#include "device/session/settings.h"
#include "records/journal.h"
#include "records/outcome.h"

// The command line makes a session folder, which holds a ledger and a journal. Every process below
// it writes to both, and the command line reads the journal when the program has ended.

namespace warpglass::device {

using records::Outcome;

inline constexpr const char* kSessionVariable = "WARPGLASS_SESSION";

std::string journal_path(const std::string& session_directory);
/// Where an excerpt keeps the settings under which it was made.
std::string settings_path(const std::string& excerpt_directory);

/// Device and inode of standard error.
std::string identify_error_stream();

/// One process's link to the command line above it, if there is one. Any thread may call it.
class Session {
 public:
  struct Setup {
    Settings settings;
    std::string directory;  ///< Empty outside the command line.
  };

  /// The defaults, unless the process runs under the command line.
  static Setup from_environment();

  explicit Session(Setup setup);

  const Settings& settings() const { return setup_.settings; }
  const std::string& directory() const { return setup_.directory; }
  /// Outside the command line, it is the process's own.
  Ledger& ledger() const { return *ledger_; }

  void append(const records::Entry& entry);
  void count_checked_launch();

  /// An excerpt is a stretch of this process's run that is recorded in a folder of its own too, and
  /// may have another mode. Excerpts nest. If it `answers_for_problems`, the command line above
  /// does not hear of them. Only `System` calls these, while no work is under way.
  void begin_excerpt(const std::string& directory, Mode mode, bool answers_for_problems);
  void end_excerpt();

  /// These tell the user now, and record it. A message that this process gave before is dropped.
  void report_problem(Outcome outcome, const std::string& message);
  /// For something that leaves the outcome as it is.
  void warn(const std::string& message);

  /// A launch or a copy that begins and never ends makes the run incomplete.
  void begin_work() const { ++ledger_->unfinished_work; }
  void end_work() const { --ledger_->unfinished_work; }

  /// To be called in the child of a fork, which has none of the parent's threads.
  void restart_in_child();

 private:
  struct Excerpt {
    std::string directory;
    std::shared_ptr<Ledger> ledger;
    bool answers_for_problems = false;
    Settings outer_settings;
    records::JournalWriter journal;
  };

  bool is_first_time(const std::string& message);
  bool is_heard() const;

  Setup setup_;
  std::shared_ptr<Ledger> ledger_;
  std::mutex mutex_;
  records::JournalWriter journal_;
  std::set<std::string> said_;
  std::list<Excerpt> excerpts_;  ///< The innermost first.
};

}  // namespace warpglass::device
