#include "native/plan/payback.h"

#include "exec/address_map.h"
#include "support/workers.h"

namespace warpglass::native {
namespace {

using namespace std::chrono_literals;

// LLVM's time on a Zen 3, fitted to the workloads' kernels. It is within a factor of two for nine
// in ten of them.
constexpr Seconds kCostToStart = 20ms;
constexpr Seconds kCostPerBlock = 2ms;
constexpr Seconds kCostPerLiveVector = 170us;  ///< At the start of each basic block.
constexpr Seconds kCostPerVectorOperation = 750us;
constexpr Seconds kCostPerSlowOperation = 4500us;
constexpr Seconds kCostPerScatteredElement = 4700us;

/// Those of an access that native code makes lane by lane, and so hardly faster.
unsigned scattered_elements(const Plan& plan, const Step& step,
                            const ptx::Instruction& instruction) {
  if (!is_among(step.method, Method::Load, Method::Store, Method::Atomic)) return 0;
  const Shape shape = plan.shape_of(instruction.address()->elements[0]);
  const bool is_scattered =
      shape.is_per_lane() || shape.stride > 16 || exec::window_of(step.space) == exec::kLocalWindow;
  return is_scattered ? instruction.mnemonic->vector_size : 0;
}

Seconds cost_to_compile(const Plan& plan) {
  Seconds cost = kCostToStart + kCostPerBlock * plan.stages.size();
  for (const auto& live : plan.liveness.live_in) {
    for (const ptx::RegisterId id : live) {
      if (plan.registers[id].shape.is_per_lane()) cost += kCostPerLiveVector;
    }
  }
  for (size_t position = 0; position < plan.steps.size(); ++position) {
    const Step& step = plan.steps[position];
    const ptx::Instruction& instruction = plan.code.body[position];
    cost += kCostPerScatteredElement * scattered_elements(plan, step, instruction);
    if (step.method != Method::Compute || !step.result.is_per_lane()) continue;
    cost +=
        instruction.effects().arithmetic.is_slow ? kCostPerSlowOperation : kCostPerVectorOperation;
  }
  return cost;
}

/// The share of a kernel's time that compiling could save, judged by its instructions alone.
double share_to_gain(const Plan& plan) {
  double saved = 0;
  double kept = 0;
  for (size_t position = 0; position < plan.steps.size(); ++position) {
    const Step& step = plan.steps[position];
    const ptx::Instruction& instruction = plan.code.body[position];
    const ptx::Effects& effects = instruction.effects();
    if (step.method != Method::Interpret) {
      saved += 1;
      kept += 2 * scattered_elements(plan, step, instruction);
    } else {
      kept += effects.matrix ? 100 : effects.proxy == ptx::Proxy::Texture ? 30 : 3;
    }
  }
  return (saved + 1) / (saved + kept + 1);
}

}  // namespace

Seconds time_that_repays_compiling(const Plan& plan) {
  // The kernel must outlast the compiler, and then make up for the core that the compiler took.
  const double margin = 1 + 2.5 / available_cores();
  return cost_to_compile(plan) * margin / share_to_gain(plan);
}

}  // namespace warpglass::native
