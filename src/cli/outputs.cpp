#include "cli/outputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/installation.h"
#include "support/error.h"
#include "support/output_file.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

constexpr std::string_view kStandardOutput = "-";

/// Whoever forgets an option's file name has given it the program's instead.
bool is_a_program(const std::string& path) {
  constexpr std::array kSources{".c", ".cc", ".cl", ".cpp", ".cu", ".cuh", ".h", ".py", ".sh"};
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  if (std::ranges::count(kSources, to_lower(std::filesystem::path(path).extension().string())) > 0)
    return true;
  std::string start(4, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == "\177ELF" || start.starts_with("#!");
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code ignored;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return one == other ||
         (!one.empty() && !resolved(one).empty() && resolved(one) == resolved(other));
}

void require_writable(const std::string& path) {
  if (path.empty()) fail("the file name is empty");
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) fail("cannot write {}: it is a folder", path);
  if (is_a_program(path))
    fail("{} is a program, and would be overwritten; name the report's file first", path);
  const size_t slash = path.rfind('/');
  const std::string folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  if (::access((exists ? path : folder).c_str(), W_OK) != 0) {
    fail("cannot write {}: {}", path, std::strerror(errno));
  }
}

}  // namespace

void write_html(const std::vector<report::PageData>& documents, const records::Sink& sink) {
  report::write_page(documents, shared_directory() + "/page", "page.html", sink);
}

void Outputs::declare(Options& options, const std::string& name, const std::string& format,
                      Writer write) {
  Output& output = outputs_.emplace_back(Output{name, std::move(write)});
  options.add(name, "FILE",
              fmt::format("Also write the report as {}; - is standard output", format),
              [this, &output](const std::string& path) {
                if (path != kStandardOutput) require_writable(path);
                for (const Output& other : outputs_) {
                  if (&other != &output && is_same_file(other.path, path))
                    fail("{} already writes to {}", other.name, path);
                }
                output.path = path;
              });
}

bool Outputs::is_wanted(const std::string& name) const {
  return std::ranges::any_of(
      outputs_, [&](const Output& output) { return output.name == name && !output.path.empty(); });
}

bool Outputs::uses_standard_output() const {
  return std::ranges::any_of(outputs_,
                             [](const Output& output) { return output.path == kStandardOutput; });
}

std::vector<std::string> Outputs::paths() const {
  std::vector<std::string> wanted;
  for (const Output& output : outputs_) {
    if (!output.path.empty()) wanted.push_back(output.path);
  }
  return wanted;
}

void Outputs::write(const std::string& text) const {
  std::string complaint;
  for (const auto& [name, write, path] : outputs_) {
    if (path.empty() || path == kStandardOutput) continue;
    try {
      OutputFile file(path);
      write([&](std::string_view piece) { file.write(piece); });
      file.commit();
    } catch (const Error& error) {
      complaint = error.what();
    }
  }
  // This comes last, since a pipe that was closed ends the command.
  const auto print = [](std::string_view piece) { fmt::print("{}", piece); };
  const auto printed = std::ranges::find(outputs_, kStandardOutput, &Output::path);
  printed != outputs_.end() ? printed->write(print) : print(text);
  if (!complaint.empty()) throw Error(complaint);
}

}  // namespace warpglass::cli
