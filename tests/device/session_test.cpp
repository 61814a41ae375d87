#include <gtest/gtest.h>

#include <filesystem>

#include "device/session/ledger.h"
#include "device/session/settings.h"
#include "support/error.h"

namespace warpglass::device {
namespace {

TEST(Settings, ComeThroughTheEnvironmentWhateverTheirBytes) {
  Settings sent{.mode = Mode::Check, .capability = 120, .launch_count = 0};
  for (int byte = 0; byte < 256; ++byte) sent.kernel_pattern += static_cast<char>(byte);
  const std::string text = encode(sent);
  ASSERT_EQ(text.find('\0'), std::string::npos);
  const Settings received = decode(text);
  EXPECT_EQ(
      std::tie(received.mode, received.capability, received.launch_count, received.kernel_pattern),
      std::tie(sent.mode, sent.capability, sent.launch_count, sent.kernel_pattern));
  EXPECT_THROW(decode(text.substr(0, text.size() - 1)), Error);
  EXPECT_THROW(decode(R"({"mode": "run"})"), Error);
}

TEST(Ledger, IsSharedAndKeepsABoundOverAnInterrupt) {
  std::string folder = testing::TempDir() + "ledger-XXXXXX";
  ASSERT_NE(::mkdtemp(folder.data()), nullptr);
  EXPECT_EQ(Ledger::open(folder), nullptr);
  const auto writer = Ledger::create(folder);
  const auto reader = Ledger::open(folder);
  std::filesystem::remove_all(folder);
  const auto reason = [&] { return reader->stop_request().value_or(StopRequest()).reason; };

  writer->request_stop({130, "interrupted"});
  EXPECT_EQ(reason(), "interrupted");
  writer->withdraw_stop();
  EXPECT_EQ(reason(), "");
  writer->request_stop({kLimitExitStatus, "out of time"});
  writer->request_stop({130, "interrupted"});
  writer->withdraw_stop();
  EXPECT_EQ(reason(), "out of time");
}

}  // namespace
}  // namespace warpglass::device
