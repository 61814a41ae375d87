#include "cli/hosted_session.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/environment.h"
#include "support/error.h"

namespace warpglass::cli {

Recording::Recording(std::string directory, std::shared_ptr<device::Ledger> ledger)
    : directory_(std::move(directory)), ledger_(std::move(ledger)) {
  if (!ledger_) fail("{} holds no recording", directory_);
  const std::string path = device::journal_path(directory_);
  journal_ = Descriptor(::open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!journal_) fail("cannot write {}: {}", path, std::strerror(errno));
}

void HostedSession::attach(Job& job, const device::Settings& settings) const {
  job.environment.merge(simulation_environment(settings, directory_));
  job.ledger = ledger_.get();
  job.litter = directory_;
}

std::optional<std::string> Recording::read(const std::function<void(records::Entry&)>& take) {
  const uint64_t expected = ledger_->journal_entries;
  std::ifstream journal(fmt::format("/proc/self/fd/{}", journal_.get()), std::ios::binary);
  const records::JournalTally tally = records::read_journal(journal, take);
  std::error_code ignored;
  if (!std::filesystem::exists(device::Ledger::path_in(directory_), ignored))
    return fmt::format("{} was removed, or could not be used", directory_);
  if (const int error = ledger_->journal_error)
    return fmt::format("cannot write in {}: {}", directory_, std::strerror(error));
  if (tally.is_damaged || tally.entries < expected)
    return "a process ended while it was writing one, or their file was changed";
  return std::nullopt;
}

}  // namespace warpglass::cli
