#include "device/session/session.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "records/entry.h"
#include "support/descriptor.h"

namespace warpglass::device {
namespace {

/// A loop can have a call refused in new words each time round.
constexpr size_t kMostMessages = 1000;

void say(const std::string& message) {
  const std::string line = "warpglass: " + message + "\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

std::shared_ptr<Ledger> join(const std::string& directory) {
  if (directory.empty()) return std::make_shared<Ledger>();
  if (std::shared_ptr<Ledger> ledger = Ledger::open(directory)) return ledger;
  // If it is gone, the command line has ended or will notice. Else its going is the signal.
  if (errno != ENOENT) {
    say(fmt::format("the report will lack this process: cannot open {}: {}",
                    Ledger::path_in(directory), std::strerror(errno)));
    ::unlink(Ledger::path_in(directory).c_str());
  }
  return std::make_shared<Ledger>();
}

/// Returns 0, or the error's number. The file is opened each time, as programs close descriptors
/// that they do not know. One appending write keeps the frames of different processes apart.
int append_to_file(const std::string& path, const std::string& frame) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  const ssize_t written = file ? ::write(file.get(), frame.data(), frame.size()) : -1;
  if (written < 0) return errno;
  return written == std::ssize(frame) ? 0 : ENOSPC;
}

}  // namespace

std::string journal_path(const std::string& session_directory) {
  return session_directory + "/journal";
}

std::string identify_error_stream() {
  struct stat status{};
  if (::fstat(STDERR_FILENO, &status) != 0) return {};
  return fmt::format("{}:{}", status.st_dev, status.st_ino);
}

Session::Setup Session::from_environment() {
  const char* settings = std::getenv(kSettingsVariable);
  const char* directory = std::getenv(kSessionVariable);
  return {settings != nullptr ? decode(settings) : Settings(),
          directory != nullptr ? directory : ""};
}

Session::Session(Setup setup) : setup_(std::move(setup)), ledger_(join(setup_.directory)) {}

void Session::append(const records::Entry& entry) {
  if (directory().empty()) return;
  const std::lock_guard lock(mutex_);
  ++ledger_->journal_entries;
  if (const int error = append_to_file(journal_path(directory()), journal_.frame(entry))) {
    ledger_->journal_error = error;
    journal_.restart();
  }
}

bool Session::is_first_time(const std::string& message) {
  const std::lock_guard lock(mutex_);
  return said_.insert(message).second;
}

bool Session::is_heard() const { return identify_error_stream() == settings().error_stream; }

// Each is recorded first, since a write to a closed pipe can end the program.

void Session::report_problem(Outcome outcome, const std::string& message) {
  if (outcome == Outcome::Failed) {
    const std::lock_guard lock(mutex_);
    if (said_.size() >= kMostMessages) return;
  }
  if (!is_first_time(message)) return;
  append(records::Problem{outcome, message, is_heard()});
  say(message);
}

void Session::warn(const std::string& message) {
  if (!is_first_time(message)) return;
  append(records::Warning{message, is_heard()});
  say("warning: " + message);
}

}  // namespace warpglass::device
