#include "rt/render.h"

#include <fmt/format.h>

#include <cstring>
#include <deque>

#include "analysis/predictor.h"
#include "exec/launch.h"
#include "exec/loaded_module.h"
#include "gpu/load.h"
#include "ptx/parse.h"
#include "rt/framing.h"
#include "rt/upload.h"
#include "support/error.h"

namespace warpglass::rt {
namespace {

constexpr const char* kShaderPtx =
#include "shaders.inc"
    ;

std::vector<std::string> gpus_that_support(Mode mode) {
  std::vector<std::string> names = gpu::builtin_names();
  std::erase_if(names, [&](const std::string& name) { return !supports(gpu::load(name), mode); });
  return names;
}

Bytes mask_bytes_of(const Encoder& content) {
  const Masks& masks = content.masks;
  const bool shader_reads_them =
      content.mode == Mode::Software ||
      (culls_in_hardware(content.mode) && std::ranges::count(content.emulated, true) != 0);
  if (shader_reads_them) return Bytes(masks.data.size() + masks.indices.size() * sizeof(MaskPlace));
  const bool unit_reads_them =
      content.mode == Mode::Stoc3 && masks.finest_level() > Stoc3Block::kLevel;
  return Bytes(unit_reads_them ? masks.data.size() : 0);
}

/// Runs the shaders' kernel, each of whose blocks is one wave that a ray tracing unit starts.
void run_frame(const Workplace& work, const Frame& frame, exec::Memory& memory, unsigned threads,
               Rendering& result) {
  const gpu::Description& gpu = work.gpu;
  const exec::LoadedModule module(ptx::parse(kShaderPtx), memory);
  exec::Controls controls;
  exec::Launch launch{.kernel = module.find_kernel("shade"),
                      .memory = &memory,
                      .controls = &controls,
                      .machine = {.units = gpu.units, .clock = gpu.clock},
                      .grid = {gpu.units * gpu.waves_per_unit()},
                      .block = {gpu.unit.wave_width}};
  launch.parameters.resize(sizeof frame);
  std::memcpy(launch.parameters.data(), &frame, sizeof frame);

  std::deque<RayUnit> units;
  const auto add_unit = [&](unsigned core, unsigned slots) -> timing::Coprocessor& {
    return units.emplace_back(work, core, slots);
  };
  analysis::Predictor predictor(gpu,
                                {.sample = false, .threads = threads, .coprocessor_of = add_unit});
  result.profile = predictor.time_launch(launch);
  for (const RayUnit& unit : units) result.tally += unit.tally();
}

}  // namespace

bool supports(const gpu::Description& gpu, Mode mode) {
  return gpu.ray_tracing.rays != 0 && (gpu.ray_tracing.culls_opacity || !culls_in_hardware(mode));
}

void require_support(const gpu::Description& gpu, Mode mode) {
  if (!supports(gpu, Mode::None)) {
    fail<Unsupported>("no ray tracing unit is modelled for {}; choose --gpu from {}", gpu.name,
                      fmt::join(gpus_that_support(mode), ", "));
  }
  if (!supports(gpu, mode)) {
    fail<Unsupported>(
        "the ray tracing unit of {} cannot read opacity masks, so it has no {}; use --opacity none "
        "or software, or --gpu {}",
        gpu.name, name_of(mode), fmt::join(gpus_that_support(mode), " or "));
  }
  const gpu::RayTracing& unit = gpu.ray_tracing;
  if (unit.rays > UINT16_MAX) fail("ray_tracing.rays may be at most {}", UINT16_MAX);
  constexpr double kLeastRate = 1e-3;
  if (!(std::min(unit.box_tests, unit.triangle_tests) >= kLeastRate))
    fail("ray_tracing.box_tests and ray_tracing.triangle_tests must be at least {}", kLeastRate);
}

Rendering render(const gpu::Description& gpu, const Encoder& content,
                 const RenderSettings& settings) {
  require_support(gpu, content.mode);
  const size_t pixel_count = size_t{settings.width} * settings.height;
  Rendering result{.mode = content.mode,
                   .picture = {settings.width, settings.height},
                   .launches_by_pixel = std::vector<uint32_t>(pixel_count),
                   .bvh_bytes = content.size(),
                   .mask_bytes = mask_bytes_of(content)};

  // What differs from mode to mode comes last, so that all else lies alike in the caches.
  Uploader device(gpu);
  const uint64_t lanes = uint64_t{gpu.units} * gpu.threads_per_unit();
  const auto payloads = device.allocate(Bytes(lanes * sizeof(Payload)), "the threads' payloads");
  const auto endings = device.allocate(Bytes(lanes * sizeof(Ending)), "the threads' replies");
  const auto stacks =
      device.allocate(Bytes(sizeof(RayStack) * gpu.units * gpu.ray_tracing.rays), "the ray stacks");
  const auto pixels = device.allocate(Bytes(pixel_count * sizeof(Rgba)), "the picture");
  Frame frame{.payloads = device_pointer<Payload>(payloads->address),
              .endings = device_pointer<Ending>(endings->address),
              .stacks = device_pointer<RayStack>(stacks->address),
              .cores = gpu.units,
              .stacks_per_core = gpu.ray_tracing.rays,
              .width = settings.width,
              .pixels = device_pointer<uint32_t>(pixels->address)};
  frame_scene(content.scene, content.bvh, settings.width, settings.height, frame);
  device.add_scene(content.scene, frame);
  const auto structure = device.add_structure(content, frame);

  const Workplace work{.gpu = gpu,
                       .width = settings.width,
                       .height = settings.height,
                       .geometries = content.scene.geometries.size(),
                       .structure = {structure->host, structure->address},
                       .structure_physical = structure->physical,
                       .stacks = reinterpret_cast<RayStack*>(stacks->host),
                       .stacks_physical = stacks->physical,
                       .payloads = reinterpret_cast<Payload*>(payloads->host),
                       .endings = reinterpret_cast<const Ending*>(endings->host),
                       .launches_by_pixel = result.launches_by_pixel.data(),
                       .on_ray = settings.on_ray};
  run_frame(work, frame, device.memory(), settings.threads, result);
  std::copy_n(reinterpret_cast<const Rgba*>(pixels->host), pixel_count,
              result.picture.pixels.begin());
  return result;
}

}  // namespace warpglass::rt
