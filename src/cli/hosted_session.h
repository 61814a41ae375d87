#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "cli/process/scratch_directory.h"
#include "cli/process/supervisor.h"
#include "device/session/session.h"

namespace warpglass::cli {

/// The folder into which a session, or an excerpt of one, is recorded.
class Recording {
 public:
  Recording(std::string directory, std::shared_ptr<device::Ledger> ledger);

  const device::Ledger& ledger() const { return *ledger_; }

  /// Calls `take` on each entry that the processes recorded. Says why, if some were lost.
  std::optional<std::string> read(const std::function<void(records::Entry&)>& take);

 protected:
  std::string directory_;
  std::shared_ptr<device::Ledger> ledger_;
  Descriptor journal_;  ///< Open from the start, in case the folder is removed.
};

/// The command line's side of a `device::Session`.
class HostedSession : ScratchDirectory, public Recording {
 public:
  HostedSession() : Recording(path(), device::Ledger::create(path())) {}

  /// Makes the job's processes see a simulated GPU, and report here.
  void attach(Job& job, const device::Settings& settings) const;
};

}  // namespace warpglass::cli
