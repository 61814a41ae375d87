#include "rt/masks/bake.h"

#include <nlohmann/json.hpp>

#include "cli/outputs.h"
#include "cli/scene_choice.h"
#include "report/tracing.h"
#include "rt/masks/mask_file.h"
#include "support/files.h"

namespace warpglass::cli {
namespace {

class Bake : public Command {
 public:
  void declare(Options& options) override {
    scene_.declare(options);
    options.text("-o,--output", "FILE", "Where to save the masks", output_).required = true;
    outputs_.declare_json(options, document_);
  }

  int run() override {
    const rt::Scene scene = scene_.load();
    protect_inputs(scene.files, {output_});
    protect_inputs(scene.files, outputs_.paths());
    const rt::Masks masks = rt::bake(scene, scene_.level(), scene_.threads);
    write_file(output_, rt::encode_masks(scene, masks));
    document_ = report::bake_document(scene, masks);
    outputs_.write(report::bake_text(document_));
    return 0;
  }

 private:
  SceneChoice scene_;
  std::string output_;
  Json document_;
  Outputs outputs_;
};

const Registration<Bake> kRegistration({
    .name = "bake",
    .position = 81,
    .summary = "Save a glTF scene's opacity masks as Vulkan micromaps",
    .examples = R"(  warpglass bake tree.glb -o tree.masks
  warpglass bake tree.glb --level 7 -o tree.masks
  warpglass trace tree.glb --masks tree.masks)",
});

}  // namespace
}  // namespace warpglass::cli
