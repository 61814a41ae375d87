// Makes NVIDIA's compilers, when a build runs under Warpglass, keep what Warpglass needs: whatever
// ptxas assembles is remembered, and each cubin in a fat binary gets its PTX beside it.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "api/cuda/code/kept_ptx.h"
#include "api/preload/hooks.h"
#include "ptx/parse.h"
#include "support/error.h"
#include "support/files.h"

namespace warpglass::api {
namespace {

using Words = std::vector<std::string>;

bool has_any(const Words& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

void add_line_information(Words words) {
  const char* appended = std::getenv("NVCC_APPEND_FLAGS");
  const std::string flags = appended != nullptr ? appended : "";
  std::istringstream split(flags);
  for (std::string word; split >> word;) words.push_back(word);
  if (has_any(words, {"-G", "--device-debug", "-lineinfo", "--generate-line-info"})) return;
  ::setenv("NVCC_APPEND_FLAGS", (flags + " -lineinfo").c_str(), 1);
}

/// Lets ptxas run in a child, and stays behind to remember what it made.
void remember_assembly(const Words& words) {
  std::string output;
  Words inputs;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    if ((word == "-o" || word == "--output-file") && i + 1 < words.size()) {
      output = words[++i];
    } else if (word.starts_with("-o=") || word.starts_with("--output-file=")) {
      output = word.substr(word.find('=') + 1);
    } else if (!word.starts_with('-') && ::access(word.c_str(), R_OK) == 0) {
      inputs.push_back(word);
    }
  }
  const pid_t child = output.empty() || inputs.empty() ? -1 : ::fork();
  if (child <= 0) return;
  int status = 0;
  ::waitpid(child, &status, 0);
  if (status == 0) {
    try {
      for (std::string& input : inputs) input = read_file(input, ptx::kMaxModuleSize);
      keep_ptx(read_file(output, ptx::kMaxModuleSize), inputs);
    } catch (const Error& error) {
      fmt::print(stderr, "warpglass: the PTX of {} was not kept: {}\n", output, error.what());
    }
  }
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

/// An image is given as --image3=kind=elf,sm=90,file=x.cubin.
void embed_ptx(Words words) {
  constexpr std::string_view kCubin = "--image3=kind=elf,";
  constexpr std::string_view kFile = "file=";
  const size_t given = words.size();
  for (size_t i = 0; i < given; ++i) {
    const std::string cubin = words[i];
    if (!cubin.starts_with(kCubin) || cubin.find(kFile) == std::string::npos) continue;
    const size_t path_at = cubin.find(kFile) + kFile.size();
    const std::string source =
        "--image3=kind=ptx," + cubin.substr(kCubin.size(), path_at - kCubin.size());
    if (std::ranges::any_of(words, [&](const auto& word) { return word.starts_with(source); }))
      continue;
    if (const auto kept = find_kept_ptx(read_file(cubin.substr(path_at), ptx::kMaxModuleSize)))
      words.push_back(source + *kept);
  }
  if (words.size() == given) return;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execv("/proc/self/exe", arguments.data());
}

}  // namespace
}  // namespace warpglass::api

void warpglass_adopt_compiler(int argc, char** argv) {
  using namespace warpglass::api;
  const Words words(argv, argv + argc);
  const std::string_view program = program_invocation_short_name;
  try {
    if (program == "nvcc") add_line_information(words);
    if (program.starts_with("ptxas")) remember_assembly(words);
    if (program == "fatbinary") embed_ptx(words);
  } catch (const warpglass::Error&) {
    return;  // The compiler itself says what is wrong with its input.
  }
}
