#include "report/tracing.h"

#include <fmt/core.h>
#include <modp_b64.h>

#include <nlohmann/json.hpp>

#include "report/format.h"
#include "rt/advice.h"
#include "rt/figures.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

constexpr size_t kMostMeshesShown = 12;
constexpr size_t kLongestName = 60;

Json mode_entry(const rt::Rendering& rendering) {
  const rt::Tally& tally = rendering.tally;
  const analysis::LaunchProfile& profile = rendering.profile;
  return {{"opacity", rt::name_of(rendering.mode)},
          {"rays", tally.rays},
          {"shadow_rays", tally.shadow_rays},
          {"any_hit_launches", tally.any_hit().launches},
          {"any_hit_waves", tally.any_hit_waves},
          {"alpha_tests", tally.any_hit().alpha_tests},
          {"bvh_bytes", rendering.bvh_bytes.count()},
          {"mask_bytes", rendering.mask_bytes.count()},
          {"cycles", profile.cycles.count()},
          {"time_ns", profile.time.count()},
          {"box_tests", tally.box_tests},
          {"triangle_tests", tally.triangle_tests},
          {"bvh_fetches", tally.fetches},
          {"bvh_cache_hits", tally.cache_hits},
          {"shader_instructions", static_cast<uint64_t>(profile.counter("sass_warp_instructions"))},
          {"dram_bytes", profile.dram_traffic.count()}};
}

Json mesh_entry(const rt::Study& study, const rt::MeshAdvice& mesh) {
  Json entry = {{"name", mesh.name}, {"triangles", mesh.triangles}};
  for (size_t i = 0; i < mesh.work.size(); ++i) {
    const std::string mode(rt::name_of(study.renderings[i].mode));
    entry["any_hit_launches"][mode] = mesh.work[i].launches;
    entry["alpha_tests"][mode] = mesh.work[i].alpha_tests;
  }
  if (mesh.text.empty()) return entry;
  entry["best"] = rt::name_of(mesh.best);
  entry["advice"] = mesh.text;
  return entry;
}

std::vector<std::string> notes_on(const rt::Study& study, const gpu::Description& gpu) {
  std::vector<std::string> notes = study.scene.notes;
  if (const uint64_t count = study.bvh.degenerate_triangles; count != 0)
    notes.push_back(fmt::format("Skipped {}.", count_of(count, "degenerate triangle")));
  if (const uint64_t count = study.bvh.flattened_instances; count != 0)
    notes.push_back(fmt::format("Skipped {} with a scale of zero.", count_of(count, "instance")));
  if (study.renderings.size() > 1 && study.in(rt::Mode::Stoc3) == nullptr)
    notes.push_back(fmt::format("The ray tracing unit of {} has no stoc1 or stoc3.", gpu.name));
  return notes;
}

std::string bytes_text(const Json& count) { return format_bytes(Bytes(count.get<uint64_t>())); }

std::string paragraphs(const Json& lines) {
  std::string text;
  for (const Json& line : lines) text += wrap(printable(line.get<std::string>()), 0) + "\n";
  return text;
}

std::string advice_text(const Json& meshes) {
  if (meshes.empty()) return "\nNo material is MASK or BLEND, so masks have nothing to skip.\n";
  if (!meshes.front().contains("advice")) return "";
  std::string text;
  for (size_t i = 0; i < std::min(meshes.size(), kMostMeshesShown); ++i) {
    const Json& mesh = meshes[i];
    text += fmt::format("\n{} ({} with alpha, {})\n  {}\n",
                        printable(mesh.at("name").get<std::string>(), kLongestName),
                        count_of(mesh.at("triangles"), "triangle"),
                        count_of(mesh.at("alpha_tests").at("none"), "alpha test"),
                        wrap(mesh.at("advice").get<std::string>(), 2));
  }
  if (meshes.size() > kMostMeshesShown)
    text += fmt::format("\n--json lists {} more.\n", meshes.size() - kMostMeshesShown);
  return text;
}

}  // namespace

Json trace_document(const rt::Study& study, const gpu::Description& gpu) {
  const rt::Rendering& last = study.renderings.back();
  Json document = {{"schema", 1},
                   {"outcome", "ok"},
                   {"scene", study.scene.name},
                   {"gpu", gpu.name},
                   {"confidence", "estimated"},
                   {"width", last.picture.width},
                   {"height", last.picture.height},
                   {"triangles", study.scene.triangles.size()},
                   {"degenerate_triangles", study.bvh.degenerate_triangles},
                   {"instances", study.bvh.instances.size()},
                   {"level", study.masks.finest_level()}};
  document.update(mode_entry(last));
  if (study.renderings.size() > 1) document["pictures_identical"] = study.pictures_agree();
  for (const rt::Rendering& rendering : study.renderings)
    document["modes"].push_back(mode_entry(rendering));
  document["meshes"] = Json::array();
  for (const rt::MeshAdvice& mesh : rt::advise(study))
    document["meshes"].push_back(mesh_entry(study, mesh));
  document["notes"] = notes_on(study, gpu);
  return document;
}

std::string data_address(const rt::Picture& picture) {
  return "data:image/png;base64," + modp::b64_encode(rt::encode_png(picture));
}

void add_trace_pictures(const rt::Study& study, Json& document) {
  const uint32_t hottest = rt::hottest_of(study);
  document["picture"] = data_address(study.renderings.back().picture);
  document["hottest"] = hottest;
  for (size_t i = 0; i < study.renderings.size(); ++i)
    document["modes"][i]["heat_map"] = data_address(rt::heat_map(study.renderings[i], hottest));
  if (study.renderings.back().mode == rt::Mode::None) return;
  for (const auto& [material, picture] : rt::mask_figures(study))
    document["masks"].push_back({{"material", material}, {"picture", data_address(picture)}});
}

std::string modes_table(const Json& document) {
  const Json& modes = document.at("modes");
  std::vector<Row> rows{
      {"Opacity", "Any-hit launches", "Alpha tests", "BVH bytes", "Mask bytes", "Cycles", "Time"}};
  if (modes.size() > 1) rows[0].insert(rows[0].end(), {"Skipped", "Speed"});
  for (const Json& mode : modes) {
    Row& row = rows.emplace_back(Row{mode.at("opacity").get<std::string>()});
    for (const char* key : {"any_hit_launches", "alpha_tests", "bvh_bytes", "mask_bytes", "cycles"})
      row.push_back(mode.at(key).dump());
    row.push_back(format_time(Nanoseconds(mode.at("time_ns"))));
    if (modes.size() == 1) continue;
    const auto of_none = [&](const char* key) {
      const double whole = modes.front().at(key);
      return whole == 0 ? 1 : mode.at(key).get<double>() / whole;
    };
    row.push_back(fmt::format("{:.1f}%", 100 * (1 - of_none("alpha_tests"))));
    row.push_back(fmt::format("{:.2f}x", 1 / of_none("cycles")));
  }
  return table(rows, std::string_view("lrrrrrrrr", rows[0].size()));
}

std::string trace_text(const Json& document) {
  const unsigned level = document.at("level");
  std::string text = fmt::format(
      "Traced {} on {}\n{} x {} pixels, {}, {} in {}{}\n\n{}",
      printable(document.at("scene").get<std::string>()),
      printable(document.at("gpu").get<std::string>()), document.at("width").dump(),
      document.at("height").dump(), count_of(document.at("rays"), "ray"),
      count_of(document.at("triangles"), "triangle"),
      count_of(document.at("instances"), "instance"),
      level == 0 ? "" : fmt::format(", masks up to level {}", level), modes_table(document));
  text += advice_text(document.at("meshes")) + "\n" + paragraphs(document.at("notes"));
  if (document.contains("pictures_identical")) {
    text += document.at("pictures_identical") == true
                ? "The picture is the same in every mode.\n"
                : "The pictures differ: the masks contradict the alpha test somewhere.\n";
  }
  return text + "Counts are exact. Cycles are simulated, and the unit's latencies are estimates.\n";
}

Json bake_document(const rt::Scene& scene, const rt::Masks& masks) {
  // The share of each micromap's pieces in each state, found once however many triangles use it.
  using Shares = std::array<double, 4>;
  std::vector<Shares> of_micromap;
  for (const rt::Micromap& micromap : masks.micromaps) {
    Shares& shares = of_micromap.emplace_back();
    const uint32_t pieces = rt::pieces_at(micromap.level);
    for (uint32_t piece = 0; piece < pieces; ++piece)
      shares[static_cast<size_t>(rt::state_at(&masks.data[micromap.offset], piece))] +=
          1.0 / pieces;
  }
  uint64_t triangles = 0;
  Shares total{};
  for (const rt::Geometry& geometry : scene.geometries) {
    if (scene.is_opaque(geometry)) continue;
    triangles += geometry.triangle_count;
    for (const int32_t index :
         std::span(masks.indices).subspan(geometry.first_triangle, geometry.triangle_count)) {
      if (index < 0) ++total[~index];
      for (size_t state = 0; index >= 0 && state < total.size(); ++state)
        total[state] += of_micromap[index][state];
    }
  }
  const double whole = std::max<double>(triangles, 1);
  return {{"schema", 1},
          {"scene", scene.name},
          {"triangles", triangles},
          {"level", masks.finest_level()},
          {"micromaps", masks.micromaps.size()},
          {"mask_bytes", masks.data.size()},
          {"transparent", total[0] / whole},
          {"opaque", total[1] / whole},
          {"unknown", (total[2] + total[3]) / whole},
          {"notes", scene.notes}};
}

std::string bake_text(const Json& document) {
  const std::string notes = paragraphs(document.at("notes"));
  if (document.at("triangles") == 0)
    return "No material is MASK or BLEND, so the file holds no masks.\n" + notes;
  const auto percent = [&](const char* key) { return 100 * document.at(key).get<double>(); };
  const std::string kept =
      document.at("micromaps") == 0
          ? "special indices alone"
          : fmt::format("{} up to level {} ({})", count_of(document.at("micromaps"), "micromap"),
                        document.at("level").dump(), bytes_text(document.at("mask_bytes")));
  return fmt::format(
      "Baked {} with alpha into {}.\n"
      "Of their pieces {:.1f}% are transparent, {:.1f}% are opaque and {:.1f}% need a test.\n{}",
      count_of(document.at("triangles"), "triangle"), kept, percent("transparent"),
      percent("opaque"), percent("unknown"), notes);
}

}  // namespace warpglass::report
