#include <charconv>
#include <nlohmann/json.hpp>

#include "cli/gpu_choice.h"
#include "cli/outputs.h"
#include "cli/scene_choice.h"
#include "report/tracing.h"
#include "rt/figures.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

using records::Sink;

/// Reads "640x480", or "512" for a square.
void parse_size(const std::string& text, rt::RenderSettings& settings) {
  const auto side_of = [&](std::string_view word) {
    const std::string_view digits = trim(word);
    uint32_t side = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), side);
    if (error != std::errc() || end != digits.end() || side < 1 || side > rt::kLongestPictureSide) {
      fail("\"{}\" is not a size such as 640x480, with sides from 1 to {}", text,
           rt::kLongestPictureSide);
    }
    return side;
  };
  const size_t by = text.find_first_of("xX");
  settings.width = side_of(text.substr(0, by));
  settings.height = by == std::string::npos ? settings.width : side_of(text.substr(by + 1));
}

class Trace : public Command {
 public:
  void declare(Options& options) override {
    scene_.declare(options);
    std::vector<std::string> modes;
    modes.reserve(rt::kModes.size());
    for (const rt::Mode mode : rt::kModes) modes.emplace_back(rt::name_of(mode));
    options.choice("--opacity", modes, "Who reads the opacity masks (default: compare them all)",
                   [this](const std::string& word) {
                     settings_.mode = *std::ranges::find(rt::kModes, word, rt::name_of);
                   });
    options.add("--size", "WxH", "Of the picture (default 512x512)",
                [this](const std::string& text) { parse_size(text, settings_.render); });
    options.text("--masks", "FILE", "Use the masks that `bake` saved", settings_.masks_file);
    options.add("--emulate", "MESH", "In stoc1 and stoc3, leave this mesh's masks to the shader",
                [this](const std::string& name) { settings_.emulated.push_back(name); });
    gpu_.name = rt::kDefaultGpu;
    options.text("--gpu", "NAME|FILE", "The GPU to simulate (default xe3)", gpu_.name);
    gpu_.declare_overrides(options);
    declare_outputs(options);
  }

  int run() override {
    if (scene_.level() && !settings_.masks_file.empty())
      fail("--masks are already baked at a level; give it or --level, not both");
    if (settings_.mode == rt::Mode::None && outputs_.is_wanted("--mask-png"))
      fail("--opacity none has no masks for --mask-png to show");
    const gpu::Description gpu = gpu_.load();
    rt::require_support(gpu, settings_.mode.value_or(rt::Mode::None));
    settings_.level = scene_.level();
    settings_.render.threads = scene_.threads;
    rt::Scene scene = scene_.load();
    protect_inputs(scene.files, outputs_.paths());
    protect_inputs({settings_.masks_file}, outputs_.paths());
    study_ = rt::study(std::move(scene), gpu, settings_);
    document_ = report::trace_document(study_, gpu);
    std::string text = report::trace_text(document_);
    if (!settings_.mode && outputs_.paths().empty())
      text += "--html FILE adds the picture, heat maps of any-hit work and the masks.\n";
    outputs_.write(text);
    return 0;
  }

 private:
  void declare_outputs(Options& options) {
    outputs_.declare_json(options, document_);
    outputs_.declare(options, "--html", "HTML, with all the pictures", [this](const Sink& sink) {
      Json document = document_;
      report::add_trace_pictures(study_, document);
      write_html({report::page_data(document)}, sink);
    });
    outputs_.declare(options, "--png", "the picture, a PNG", [this](const Sink& sink) {
      sink(rt::encode_png(study_.renderings.back().picture));
    });
    outputs_.declare(options, "--heat-png", "a heat map of any-hit work", [this](const Sink& sink) {
      const uint32_t hottest = rt::hottest_of(study_);
      std::vector<rt::Picture> maps;
      maps.reserve(study_.renderings.size());
      for (const rt::Rendering& one : study_.renderings) maps.push_back(rt::heat_map(one, hottest));
      sink(rt::encode_png(rt::side_by_side(maps)));
    });
    outputs_.declare(options, "--mask-png", "the masks over their textures",
                     [this](const Sink& sink) {
                       std::vector<rt::Picture> pictures;
                       for (const rt::MaskFigure& figure : rt::mask_figures(study_))
                         pictures.push_back(figure.picture);
                       if (pictures.empty())
                         fail("no material is MASK or BLEND, so --mask-png has nothing to show");
                       sink(rt::encode_png(rt::side_by_side(pictures)));
                     });
  }

  SceneChoice scene_;
  GpuChoice gpu_;
  rt::StudySettings settings_;
  Json document_;
  Outputs outputs_;
  rt::Study study_;
};

const Registration<Trace> kRegistration({
    .name = "trace",
    .position = 80,
    .summary = "Ray-trace a glTF scene, and show what opacity masks would save",
    .examples = R"(  warpglass trace --html trace.html
  warpglass trace tree.glb --size 256x256
  warpglass trace tree.glb --opacity stoc3 --level 6 --png tree.png)",
});

}  // namespace
}  // namespace warpglass::cli
