#include "cli/hosted_session.h"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>

#include "cli/environment.h"
#include "support/files.h"

namespace warpglass::cli {

HostedSession::HostedSession() : ledger_(device::Ledger::create(directory_.path())) {
  write_file(device::journal_path(directory_.path()), "");
  journal_.open(device::journal_path(directory_.path()), std::ios::binary);
}

void HostedSession::attach(Job& job, const device::Settings& settings) const {
  job.environment.merge(simulation_environment(settings, directory_.path()));
  job.ledger = ledger_.get();
  job.litter = directory_.path();
}

std::optional<std::string> HostedSession::read(const std::function<void(records::Entry&)>& take) {
  const uint64_t expected = ledger_->journal_entries;
  const records::JournalTally tally = records::read_journal(journal_, take);
  std::error_code ignored;
  if (!std::filesystem::exists(device::Ledger::path_in(directory_.path()), ignored))
    return fmt::format("{} was removed, or could not be used", directory_.path());
  if (const int error = ledger_->journal_error)
    return fmt::format("cannot write in {}: {}", directory_.path(), std::strerror(error));
  if (tally.is_damaged || tally.entries < expected)
    return "a process ended while it was writing one, or their file was changed";
  return std::nullopt;
}

}  // namespace warpglass::cli
