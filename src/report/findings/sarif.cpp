#include "report/findings/sarif.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "report/findings/findings.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

using records::Outcome;

std::string uri_of(const std::string& file) {
  const std::string path = short_path(file);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char letter : path) {
    const bool is_plain = std::isalnum(letter) != 0 ||
                          std::string_view("/._-~").find(letter) != std::string_view::npos;
    uri += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", letter);
  }
  return uri;
}

Json message_of(std::string_view text) { return {{"text", text}}; }

/// Services refuse a location with no file, so without line information it is the program's start.
Json location_of(const records::Event& event, const std::string& program) {
  const bool has_file = !event.place.file.empty();
  Json location = {
      {"message", message_of(trim(fmt::format("{} {}", event.action, actor_text(event))))},
      {"physicalLocation",
       {{"artifactLocation", {{"uri", uri_of(has_file ? event.place.file : program)}}},
        {"region", {{"startLine", has_file ? std::max(event.place.line, 1U) : 1}}}}}};
  if (!event.kernel.empty())
    location["logicalLocations"] = Json::array({{{"name", event.kernel}, {"kind", "function"}}});
  return location;
}

Json result_of(const records::Finding& finding, const char* level, const records::Check& check) {
  const std::string& program =
      !finding.program.empty() || check.command.empty() ? finding.program : check.command.front();
  const std::string fix = finding.advice.empty() ? "" : ". Fix: " + finding.advice;
  Json result = {{"ruleId", finding.kind},
                 {"level", level},
                 {"message", message_of(finding.message + fix)},
                 {"locations", Json::array({location_of(finding.event, program)})},
                 {"occurrenceCount", std::max<uint64_t>(finding.count, 1)}};
  if (finding.other) {
    result["relatedLocations"] = Json::array({location_of(*finding.other, program)});
    result["relatedLocations"][0]["id"] = 1;
  }
  return result;
}

Json invocation_of(const records::Check& check) {
  Json notifications = Json::array();
  const auto notify = [&](const char* level, const std::string& text) {
    notifications.push_back({{"level", level}, {"message", message_of(text)}});
  };
  for (const records::Problem& problem : check.problems)
    notify(leaves_work_out(problem.outcome) ? "error" : "warning", problem.message);
  for (const records::Warning& warning : check.warnings) notify("warning", warning.message);
  if (check.launches_checked == 0) notify("warning", "no kernel ran, so none was checked");
  if (check.outcome == Outcome::Failed)
    notify("error", fmt::format("the program ended with status {}", check.exit_status.value_or(0)));
  return {{"executionSuccessful", check.outcome != Outcome::Failed && !is_partial(check)},
          {"exitCode", check.exit_status.value_or(0)},
          {"toolExecutionNotifications", notifications}};
}

}  // namespace

void write_sarif(const records::Check& check, const records::Sink& sink) {
  Json rules = Json::array();
  for (const auto& [name, title] : records::kFindingKinds)
    rules.push_back({{"id", name}, {"shortDescription", message_of(title)}});
  Json results = Json::array();
  for (const records::Finding& finding : check.findings)
    results.push_back(result_of(finding, "error", check));
  for (const records::Finding& note : check.notes)
    results.push_back(result_of(note, "note", check));
  const Json run = {{"tool", {{"driver", {{"name", "Warpglass"}, {"rules", rules}}}}},
                    {"invocations", Json::array({invocation_of(check)})},
                    {"results", results}};
  records::write_json(Json{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                           {"version", "2.1.0"},
                           {"runs", Json::array({run})}},
                      sink);
}

}  // namespace warpglass::report
