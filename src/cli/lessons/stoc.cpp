// Why opacity masks help a tree and not a fence.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "gpu/load.h"
#include "report/tracing.h"
#include "rt/scene/builtin.h"
#include "rt/study.h"
#include "support/workers.h"

namespace warpglass::cli {
namespace {

constexpr uint32_t kSide = 160;

std::string teach(Json& document) {
  const gpu::Description gpu = gpu::load(rt::kDefaultGpu);
  const auto compare = [&](rt::Builtin scene, const char* key) {
    const rt::StudySettings settings{.render = {kSide, kSide, available_cores()}};
    document[key] = report::trace_document(rt::study(rt::builtin_scene(scene), gpu, settings), gpu);
    return report::modes_table(document[key]) + "\n";
  };
  const std::string tree = compare(rt::Builtin::Tree, "tree");
  const std::string fence = compare(rt::Builtin::Fence, "fence");
  return paragraph(
             "Leaves are drawn as large triangles, mostly cut away by a texture's alpha. Whenever "
             "a ray meets one, the ray tracing unit must stop and launch an any-hit shader to read "
             "that alpha. Sub-triangle opacity culling (STOC) marks each piece of a triangle as "
             "transparent, opaque or mixed beforehand, so only the mixed ones need the test.") +
         paragraph(fmt::format(
             "In `software` the shader is still launched, and reads the marks. The unit reads them "
             "itself in `stoc1`, for 4 pieces a triangle, and in `stoc3`, whose larger leaves lead "
             "to thousands. Here is a tree on Intel's Xe3, at {0} x {0} pixels:",
             kSide)) +
         tree +
         paragraph(
             "And here is a chain-link fence. Its wires are so close that one runs through nearly "
             "every piece, which leaves almost nothing to skip:") +
         fence +
         paragraph(
             "`warpglass trace --html trace.html` shows both, with their masks and where the work "
             "goes. Give it a glTF file to ask the same of your own scene.");
}

const LessonRegistration kRegistration({"stoc", 55,
                                        "Ray tracing: opacity masks help a tree, not a fence",
                                        teach});

}  // namespace
}  // namespace warpglass::cli
