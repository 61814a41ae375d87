#include "device/runner.h"

#include <cstdlib>

#include "device/virtual_time.h"
#include "exec/audit.h"
#include "native/native.h"
#include "records/entry.h"

namespace warpglass::device {

Nanoseconds Runner::launch(const exec::Launch& launch, unsigned /*registers*/,
                           const Occasion& occasion, const Progress& progress) {
  const auto blocks = static_cast<double>(launch.grid.count());
  native::prepare(launch);
  const Nanoseconds start = real_time();
  exec::RunOptions options{.on_progress = [&](uint64_t started) { progress(started / blocks); }};
  static const bool kAudits = std::getenv("WARPGLASS_AUDIT") != nullptr;  // Set by a test.
  if (kAudits) options.make_observer = exec::make_auditor;
  const auto run = [&] { native::run_grid(launch, std::move(options)); };
  occasion.step_aside ? occasion.step_aside(run) : run();
  host_nanoseconds_ += (real_time() - start).count();
  return {};
}

void Runner::finish() {
  if (session_.settings().mode == Mode::Run)
    session_.append(records::Process{Nanoseconds(host_nanoseconds_)});
}

bool Runner::report_bad_pointer(uint64_t /*address*/, const std::string& /*action*/,
                                const std::string& /*message*/) {
  return false;
}

Nanoseconds Runner::copy(const Copy& copy, const Occasion& /*occasion*/) {
  copy.perform();
  return {};
}

Nanoseconds Runner::fill(const Fill& fill, const Occasion& /*occasion*/) {
  fill.perform();
  return {};
}

Nanoseconds Runner::call_library(const LibraryCall& call, const Occasion& /*occasion*/) {
  call.perform();
  return {};
}

}  // namespace warpglass::device
