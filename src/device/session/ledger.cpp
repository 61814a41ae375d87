#include "device/session/ledger.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/files.h"

namespace warpglass::device {

std::string Ledger::path_in(const std::string& session_directory) {
  return session_directory + "/.ledger";
}

std::shared_ptr<Ledger> Ledger::open(const std::string& session_directory) {
  const Descriptor file(::open(path_in(session_directory).c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return nullptr;
  void* memory = ::mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<Ledger*>(memory), [](Ledger* ledger) { ::munmap(ledger, sizeof(Ledger)); }};
}

std::shared_ptr<Ledger> Ledger::create(const std::string& session_directory) {
  // Writing the zeros claims their room on the disk.
  write_file(path_in(session_directory), std::string(sizeof(Ledger), '\0'));
  std::shared_ptr<Ledger> ledger = open(session_directory);
  if (!ledger) fail("cannot map {}: {}", path_in(session_directory), std::strerror(errno));
  return ledger;
}

void Ledger::request_stop(const StopRequest& request) {
  if (stop_status_ == request.exit_status || stop_status_ == kLimitExitStatus) return;
  stop_reason_[request.reason.copy(stop_reason_.data(), stop_reason_.size() - 1)] = '\0';
  if (request.exit_status == kLimitExitStatus) is_stop_answered = false;
  stop_status_ = request.exit_status;
}

void Ledger::withdraw_stop() {
  if (stop_status_ != kLimitExitStatus) stop_status_ = 0;
}

std::optional<StopRequest> Ledger::stop_request() const {
  const int status = stop_status_;
  if (status == 0) return std::nullopt;
  return StopRequest{status, stop_reason_.data()};
}

}  // namespace warpglass::device
