// Settings and records share a file because each file that uses the JSON library is slow to build.

#include "device/session/session.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/files.h"

namespace warpglass::device {
namespace {

constexpr int kFormatVersion = 1;

std::string records_path(const std::string& directory) { return directory + "/records.jsonl"; }
std::string stop_path(const std::string& directory) { return directory + "/stop"; }

/// Calls `visit(name, field)` on each setting.
void for_each_setting(auto& settings, auto visit) {
  visit("mode", settings.mode);
  visit("gpu", settings.gpu);
  visit("engine", settings.engine);
  visit("threads", settings.threads);
  visit("max_instructions", settings.max_instructions);
  visit("strict", settings.strict);
  visit("capability", settings.capability);
  visit("kernel_pattern", settings.kernel_pattern);
  visit("range", settings.range);
  visit("profiles_from_start", settings.profiles_from_start);
  visit("launch_skip", settings.launch_skip);
  visit("launch_count", settings.launch_count);
  visit("cold_caches", settings.cold_caches);
  visit("sample", settings.sample);
  visit("virtual_time", settings.virtual_time);
  visit("details", settings.details);
  visit("memory_trace", settings.memory_trace);
  visit("finds_leaks", settings.finds_leaks);
  visit("error_stream", settings.error_stream);
}

Settings decode(const char* text) {
  Settings settings;
  if (text == nullptr) return settings;
  const Json document = Json::parse(text, nullptr, false);
  if (!document.is_object() || document.value("schema", 0) != kFormatVersion) {
    fail("{} was not set by this version of warpglass; unset it", kSettingsVariable);
  }
  for_each_setting(settings, [&](const char* name, auto& field) {
    if (document.contains(name)) document[name].get_to(field);
  });
  return settings;
}

}  // namespace

std::string encode(const Settings& settings) {
  Json document = {{"schema", kFormatVersion}};
  for_each_setting(settings, [&](const char* name, const auto& field) { document[name] = field; });
  return to_text(document);
}

gpu::Description as_seen(gpu::Description gpu, const Settings& settings) {
  if (settings.capability == 0) return gpu;
  gpu.limits.compute_major = settings.capability / 10;
  gpu.limits.compute_minor = settings.capability % 10;
  return gpu;
}

Session::Setup Session::from_environment() {
  const char* directory = std::getenv(kSessionVariable);
  return {decode(std::getenv(kSettingsVariable)), directory != nullptr ? directory : ""};
}

std::string_view name_of(Outcome outcome) {
  static constexpr std::array kNames{"ok", "failed", "findings", "fault", "unsupported", "limit"};
  return kNames.at(static_cast<size_t>(outcome));
}

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string identify_error_stream() {
  struct stat status{};
  if (::fstat(STDERR_FILENO, &status) != 0) return {};
  return fmt::format("{}:{}", status.st_dev, status.st_ino);
}

void Session::append_record(std::string_view list, const Json& entry) const {
  if (directory().empty()) return;
  // Opened each time, as programs close descriptors that they do not know. One appending write
  // keeps the lines of different processes apart.
  const std::string path = records_path(directory());
  const int file = ::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 && errno == ENOENT) return;  // This process has outlived the command line.
  const std::string line = fmt::format("[\"{}\",{}]\n", list, to_text(entry));
  if (file < 0 || ::write(file, line.data(), line.size()) != std::ssize(line)) {
    fmt::print(stderr, "warpglass: the report will be incomplete: cannot write {}: {}\n", path,
               std::strerror(errno));
  }
  if (file >= 0) ::close(file);
}

bool Session::is_first_time(const std::string& message) {
  const std::lock_guard lock(mutex_);
  return said_.insert(message).second;
}

bool Session::say(const std::string& message) const {
  const std::string line = "warpglass: " + message + "\n";
  const bool written = ::write(STDERR_FILENO, line.data(), line.size()) == std::ssize(line);
  return written && identify_error_stream() == settings().error_stream;
}

void Session::report_problem(Outcome outcome, const std::string& message) {
  if (!is_first_time(message)) return;
  append_record("problems",
                {{"outcome", name_of(outcome)}, {"message", message}, {"shown", say(message)}});
}

void Session::warn(const std::string& message) {
  if (!is_first_time(message)) return;
  append_record("warnings", {{"message", message}, {"shown", say("warning: " + message)}});
}

Json merge_records(const std::string& session_directory) {
  Json lists = Json::object();
  std::ifstream file(records_path(session_directory));
  for (std::string line; std::getline(file, line);) {
    Json record = Json::parse(line, nullptr, false);
    if (!record.is_array()) continue;  // Its process was killed halfway through the line.
    lists[record.at(0).get<std::string>()].push_back(std::move(record.at(1)));
  }
  return lists;
}

void request_stop(const std::string& session_directory, const StopRequest& request) {
  write_file(stop_path(session_directory),
             fmt::format("{} {}", request.exit_status, request.reason));
}

void withdraw_stop(const std::string& session_directory) {
  ::unlink(stop_path(session_directory).c_str());
}

std::optional<StopRequest> find_stop_request(const std::string& session_directory) {
  std::ifstream file(stop_path(session_directory));
  StopRequest request;
  if (!(file >> request.exit_status >> std::ws)) return std::nullopt;
  std::getline(file, request.reason);
  return request;
}

}  // namespace warpglass::device
