#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

// The one way to start a process. It is safe inside a user's program: it runs no fork handlers
// and copies no address space.

namespace warpglass {

using Environment = std::map<std::string, std::string>;

/// A shell reports death by a signal as this plus its number.
inline constexpr int kSignalStatusBase = 128;

/// The name of a process that only waits for another, and holds no memory of its own.
inline constexpr const char* kKeeperName = "keeper";

struct Invocation {
  std::vector<std::string> words;  ///< The first is a path, or a name on PATH.
  Environment environment;         ///< Set on top of this process's own.
  /// The descriptors that become its standard streams; -1 leaves a stream as it is.
  int input = -1;
  int output = -1;
  int errors = -1;
};

/// Starts a child with no signal blocked, which is killed if the calling thread ends first.
/// Fails if it cannot be started.
pid_t start_process(const Invocation& invocation);

struct ToolResult {
  int exit_status = 0;  ///< As a shell would report it.
  std::string output;
  std::string errors;
};

/// Runs a tool, such as ptxas, to its end, with no input and with nothing preloaded. The program
/// around this code cannot tell: it gets no SIGCHLD, its `wait` sees no child, and how it handles
/// signals does not matter. Fails if the tool cannot be started.
ToolResult run_tool(const std::vector<std::string>& words, const Environment& environment = {});

/// The executable that a shell would run for `name`.
std::optional<std::string> find_on_path(const std::string& name);

/// What a shell would report for a status from `waitpid`.
int exit_status_of(int wait_status);

}  // namespace warpglass
