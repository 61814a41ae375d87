#include "cli/scene_choice.h"

#include <filesystem>

#include "rt/masks/pieces.h"
#include "rt/scene/builtin.h"
#include "rt/scene/gltf.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {

void SceneChoice::declare(Options& options) {
  options.add("SCENE", "FILE", "A .gltf or .glb file; without one, a built-in tree and fence",
              [this](const std::string& text) { path = text; });
  options.choice("--builtin", {"tree", "fence"}, "Take only one of those",
                 [this](const std::string& word) { builtin = word; });
  options.number("--level", "Cut each triangle into 4^N pieces (default: 6 to 8, by its texels)",
                 given_level, 0, rt::kFinestLevel);
  options.number("--threads", "Host threads (default: all)", threads, 1, 1024);
}

rt::Scene SceneChoice::load() const {
  if (path && !builtin.empty()) fail("give a scene's file or --builtin, not both");
  if (path) return rt::load_gltf(*path);
  if (builtin.empty()) return rt::builtin_scene(rt::Builtin::TreeAndFence);
  return rt::builtin_scene(builtin == "tree" ? rt::Builtin::Tree : rt::Builtin::Fence);
}

void protect_inputs(const std::vector<std::string>& inputs,
                    const std::vector<std::string>& outputs) {
  for (const std::string& output : outputs) {
    const std::string name = to_lower(output);
    if (name.ends_with(".gltf") || name.ends_with(".glb"))
      fail("{} is the name of a scene; name another file to write", output);
    for (const std::string& input : inputs) {
      std::error_code ignored;
      if (std::filesystem::equivalent(input, output, ignored))
        fail("{} is one of the inputs; name another file to write", output);
    }
  }
}

}  // namespace warpglass::cli
