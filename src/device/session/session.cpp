#include "device/session/session.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "records/entry.h"
#include "support/descriptor.h"
#include "support/files.h"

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

void record(const records::Entry& entry, const std::string& directory, Ledger& ledger,
            records::JournalWriter& journal) {
  ++ledger.journal_entries;
  if (const int error = append_to_file(journal_path(directory), journal.frame(entry))) {
    ledger.journal_error = error;
    journal.restart();
  }
}

bool is_problem(const records::Entry& entry) {
  if (const auto* finding = std::get_if<records::Finding>(&entry)) return !finding->is_note;
  return std::holds_alternative<records::Problem>(entry) ||
         std::holds_alternative<records::UnreadError>(entry);
}

}  // namespace

std::string settings_path(const std::string& excerpt_directory) {
  return excerpt_directory + "/settings";
}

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
  for (Excerpt& excerpt : excerpts_) {
    record(entry, excerpt.directory, *excerpt.ledger, excerpt.journal);
    if (!excerpt.answers_for_problems || !is_problem(entry)) continue;
    const records::Warning referral{
        "this report leaves out what pytest has shown beside its tests"};
    return record(referral, directory(), *ledger_, journal_);
  }
  record(entry, directory(), *ledger_, journal_);
}

void Session::count_checked_launch() {
  const std::lock_guard lock(mutex_);
  ++ledger_->launches_checked;
  for (const Excerpt& excerpt : excerpts_) ++excerpt.ledger->launches_checked;
}

void Session::begin_excerpt(const std::string& directory, Mode mode, bool answers_for_problems) {
  Settings inner = settings();
  inner.details = inner.details || mode != inner.mode;
  inner.mode = mode;
  write_file(settings_path(directory), encode(inner));
  write_file(journal_path(directory), "");
  Excerpt excerpt{directory, Ledger::create(directory), answers_for_problems, settings()};
  const std::lock_guard lock(mutex_);
  excerpts_.push_front(std::move(excerpt));
  setup_.settings.mode = inner.mode;
  setup_.settings.details = inner.details;
  said_.clear();
}

void Session::end_excerpt() {
  const std::lock_guard lock(mutex_);
  if (excerpts_.empty()) return;
  setup_.settings.mode = excerpts_.front().outer_settings.mode;
  setup_.settings.details = excerpts_.front().outer_settings.details;
  excerpts_.pop_front();
  said_.clear();
}

void Session::restart_in_child() {
  std::construct_at(&mutex_);
  // The child may outlive their folders.
  while (!excerpts_.empty()) end_excerpt();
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
