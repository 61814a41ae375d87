#include "support/process.h"

#include <gmock/gmock.h>
#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "support/error.h"

namespace warpglass {
namespace {

std::atomic<int> events = 0;

TEST(Tool, GivesItsStreamsAndStatus) {
  const ToolResult result =
      run_tool({"sh", "-c", "cat; echo $A; echo b >&2; exit 3"}, {{"A", "a"}});
  EXPECT_EQ(result.exit_status, 3);
  EXPECT_EQ(result.output, "a\n");
  EXPECT_EQ(result.errors, "b\n");
  EXPECT_EQ(run_tool({"sh", "-c", "kill -TERM $$"}).exit_status, kSignalStatusBase + SIGTERM);
}

TEST(Tool, SaysWhyItCannotStart) {
  EXPECT_THAT([] { run_tool({"no-such-tool"}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("not on PATH")));
  EXPECT_THAT([] { run_tool({"/dev/null"}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("Permission denied")));
}

TEST(Tool, GetsNothingPreloaded) {
  ::setenv("LD_PRELOAD", "/no/such/library.so", 1);
  const ToolResult result = run_tool({"true"});
  ::unsetenv("LD_PRELOAD");
  EXPECT_EQ(result.errors, "");
}

TEST(Tool, IsHiddenFromTheProgram) {
  ::pthread_atfork([] { ++events; }, nullptr, nullptr);
  events = 0;
  const auto earlier = std::signal(SIGCHLD, [](int) { ++events; });
  std::atomic<bool> is_done = false;
  std::thread reaper([&] {
    while (!is_done) {
      events += ::waitpid(-1, nullptr, WNOHANG) >= 0 ? 1 : 0;
      std::this_thread::yield();
    }
  });
  EXPECT_EQ(run_tool({"sh", "-c", "sleep 0.05; exit 4"}).exit_status, 4);
  is_done = true;
  reaper.join();
  EXPECT_EQ(events, 0);

  std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(run_tool({"false"}).exit_status, 1);
  std::signal(SIGCHLD, earlier);
}

}  // namespace
}  // namespace warpglass
