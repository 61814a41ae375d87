#include "probe/published.h"

#include <toml++/toml.h>

#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace warpglass::probe {
namespace {

using Row = toml::node_view<const toml::node>;

constexpr double kTolerance = 0.1;

template <class Value>
Value required(Row row, const char* key) {
  const std::optional<Value> value = row[key].value<Value>();
  if (!value) fail("line {} has no valid {}", row.node()->source().begin.line, key);
  return *value;
}

/// None if it is no array.
std::vector<Row> rows_of(Row list) {
  std::vector<Row> rows;
  for (size_t index = 0; list[index]; ++index) rows.push_back(list[index]);
  return rows;
}

Json question_of(Row row) {
  Json question = {{"kernel", required<std::string>(row, "kernel")}};
  for (const char* key : {"path", "type"}) {
    if (row[key]) question[key] = required<std::string>(row, key);
  }
  if (row["chains"]) question["chains"] = required<unsigned>(row, "chains");
  if (row["footprint"])
    question["footprint"] = parse_bytes(required<std::string>(row, "footprint")).count();
  return question;
}

Published read_figure(Row card, Row row) {
  Published figure{.what = required<std::string>(row, "what"),
                   .unit = required<std::string>(row, "unit"),
                   .source = required<std::string>(row, "source"),
                   .question = question_of(row)};
  const bool computes = figure.question["kernel"] == "arithmetic";
  const double scale = computes ? card["arithmetic_scale"].value_or(1.0) : 1;
  const Row range = row["value"];
  figure.low = scale * (range.is_array() ? range[0].value_or(0.0) : required<double>(row, "value"));
  figure.high = range.is_array() ? scale * range[1].value_or(0.0) : figure.low;
  return figure;
}

}  // namespace

double Published::convert(double answer, const gpu::Description& gpu) const {
  if (unit == "cycles") return answer * gpu.clock.count() / 1e3;
  if (unit == "T/s") return 2 * answer / 1e3;
  return unit == "us" ? answer / 1e3 : answer;
}

bool Published::is_met_by(double simulated) const {
  if (low == high) return std::abs(simulated / low - 1) <= kTolerance;
  return simulated >= low && simulated <= high;
}

std::vector<Card> read_published(std::string_view text, const std::string& origin) try {
  const toml::table document = toml::parse(text);
  std::vector<Card> cards;
  for (const Row entry : rows_of(document["card"])) {
    Card& card = cards.emplace_back(Card{required<std::string>(entry, "gpu")});
    for (const Row setting : rows_of(entry["settings"]))
      card.settings.emplace_back(setting.value_or(""));
    for (const Row row : rows_of(entry["figures"])) card.figures.push_back(read_figure(entry, row));
  }
  return cards;
} catch (const std::runtime_error& error) {
  fail("{}: {}", origin, error.what());
}

}  // namespace warpglass::probe
