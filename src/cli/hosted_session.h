#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "cli/process/scratch_directory.h"
#include "cli/process/supervisor.h"
#include "device/session/session.h"

namespace warpglass::cli {

/// The command line's side of a `device::Session`.
class HostedSession {
 public:
  HostedSession();

  /// Makes the job's processes see a simulated GPU, and report here.
  void attach(Job& job, const device::Settings& settings) const;

  const device::Ledger& ledger() const { return *ledger_; }

  /// Calls `take` on each entry that the processes recorded. Says why, if some were lost.
  std::optional<std::string> read(const std::function<void(records::Entry&)>& take);

 private:
  ScratchDirectory directory_;
  std::shared_ptr<device::Ledger> ledger_;
  Descriptor journal_;  ///< Open from the start, in case the folder is removed.
};

}  // namespace warpglass::cli
