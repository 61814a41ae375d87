// Decides when a kernel is worth compiling, and switches its blocks over once the code is there.

#include "native/native.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "native/background.h"
#include "native/code_store.h"
#include "native/plan/payback.h"
#include "native/runner.h"
#include "ptx/inline_calls.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::native {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr Seconds kLeastNoticed = 1ms;
constexpr Seconds kCostToLoadCompiler = 20ms;
constexpr Seconds kCostToLoadCode = 1ms;
/// A launch's first blocks meet cold caches and new pages, so they foretell only this much more.
constexpr double kFurthestForesight = 30;

/// The interpreter takes a block over at its first gate, before most of the work, which is then in
/// products that native code would not speed up.
bool waits_at_gates(const exec::Kernel& kernel) {
  return std::ranges::any_of(kernel.routines().front().ops,
                             [](const exec::Op& op) { return op.flow == exec::Flow::Gate; });
}

/// A kernel with one shape of block.
class Variant : public std::enable_shared_from_this<Variant> {
 public:
  BlockFunction function() const { return function_.load(std::memory_order_acquire); }
  /// Only once there is a function.
  const Plan& plan() const { return *plan_; }
  bool is_decided() const { return is_decided_.load(std::memory_order_relaxed); }

  void compile_now(const exec::Launch& launch) {
    const std::lock_guard lock(mutex_);
    if (function() != nullptr) return;
    make_plan(launch);
    try {
      function_ = obtain_code(*plan_, key_);
    } catch (const std::exception& error) {
      fail<Unsupported>("the native engine cannot run kernel {}: {}; use --engine interpreter",
                        plain_function_name(launch.kernel->name()), error.what());
    }
  }

  void count_launch(Seconds duration) {
    const std::lock_guard lock(mutex_);
    spent_ += duration;
  }

  /// Compiles in the background if the earlier launches and this one take longer than that would.
  void consider(const exec::Launch& launch, Seconds foreseen) {
    const std::lock_guard lock(mutex_);
    if (is_decided()) return;
    const Seconds stake = spent_ + foreseen - (is_compiler_loaded() ? 0s : kCostToLoadCompiler);
    if (stake < kCostToLoadCode) return;
    is_decided_ = waits_at_gates(*launch.kernel);
    if (is_decided()) return;
    make_plan(launch);
    if (stake < cost_) return;
    is_decided_ = true;
    run_in_background([self = shared_from_this()] { self->compile_quietly(); });
  }

 private:
  void make_plan(const exec::Launch& launch) {
    if (plan_) return;
    plan_.emplace(*launch.kernel, launch.block);
    key_ = code_key(*plan_);
    cost_ = is_cached(key_) ? kCostToLoadCode : time_that_repays_compiling(*plan_);
  }

  /// Without the code the kernel is only slower.
  void compile_quietly() try {
    function_ = obtain_code(*plan_, key_);
  } catch (const std::exception&) {
    function_ = nullptr;
  }

  std::mutex mutex_;
  std::optional<Plan> plan_;
  std::string key_;
  Seconds cost_{};  ///< The interpreter's time from which compiling pays.
  Seconds spent_{};
  std::atomic<bool> is_decided_ = false;
  std::atomic<BlockFunction> function_ = nullptr;
};

class Variants {
 public:
  Variant& of(exec::Dim3 block) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Variant>& variant = by_block_[{block.x, block.y, block.z}];
    if (!variant) variant = std::make_shared<Variant>();
    return *variant;
  }

 private:
  std::mutex mutex_;
  std::map<std::array<uint32_t, 3>, std::shared_ptr<Variant>> by_block_;
};

class Tier : public exec::Accelerator {
 public:
  Tier(const exec::Launch& launch, const exec::RunOptions& options, Variant& variant)
      : launch_(launch),
        variant_(variant),
        first_block_(options.first_block),
        end_block_(std::min(options.end_block, launch.grid.count())) {}

  bool run(exec::Block& block) override {
    if (!runner_ && variant_.function() != nullptr)
      runner_.emplace(variant_.plan(), variant_.function(), launch_);
    if (runner_) return runner_->run(block);
    if (!variant_.is_decided()) report(block.index());
    return false;
  }

 private:
  void report(uint64_t block) {
    const Clock::time_point now = Clock::now();
    if (now - last_report_ < kLeastNoticed || block == first_block_) return;
    const double blocks_left_per_block_done =
        static_cast<double>(end_block_ - block) / static_cast<double>(block - first_block_);
    variant_.consider(
        launch_, (now - start_) * std::min(1 + blocks_left_per_block_done, kFurthestForesight));
    last_report_ = now;
  }

  const exec::Launch& launch_;
  Variant& variant_;
  const uint64_t first_block_;
  const uint64_t end_block_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point last_report_ = start_;
  std::optional<Runner> runner_;
};

bool may_be_compiled(const exec::Launch& launch) {
  const exec::Engine engine = launch.controls->engine;
  const bool has_all_parameters =
      launch.parameters.size() >= launch.kernel->entry().parameter_bytes;
  return (engine == exec::Engine::Native || (engine == exec::Engine::Auto && can_compile())) &&
         has_all_parameters && launch.cluster.count() == 1 &&
         !launch.controls->counts_instructions();
}

/// Native code cannot call, and the interpreter too is faster without calls.
class Inlined {
 public:
  /// Null if nothing could be inlined.
  const exec::Kernel* of(const exec::Kernel& original) {
    std::call_once(once_, [&] {
      if (auto body = ptx::inline_calls(original.program(), original.entry()))
        kernel_.emplace(original, std::move(*body));
    });
    return kernel_ ? &*kernel_ : nullptr;
  }

 private:
  std::once_flag once_;
  std::optional<exec::Kernel> kernel_;
};

const exec::Kernel& kernel_to_run(const exec::Launch& launch) {
  const exec::Kernel& kernel = *launch.kernel;
  kernel.require_supported();
  if (kernel.routines().size() == 1 || kernel.uses_device_runtime() ||
      launch.controls->counts_instructions())
    return kernel;
  const exec::Kernel* const inlined = kernel.attachment<Inlined>().of(kernel);
  return inlined != nullptr ? *inlined : kernel;
}

template <class Use>
void with_inlined_calls(const exec::Launch& launch, const Use& use) {
  const exec::Kernel& kernel = kernel_to_run(launch);
  if (&kernel == launch.kernel) return use(launch);
  exec::Launch inlined = launch;
  inlined.kernel = &kernel;
  use(inlined);
}

Variant& variant_for(const exec::Launch& launch) {
  Variant& variant = launch.kernel->attachment<Variants>().of(launch.block);
  if (launch.controls->engine == exec::Engine::Native) variant.compile_now(launch);
  return variant;
}

using HasRun = std::function<bool(uint64_t)>;

class Skipper : public exec::Accelerator {
 public:
  Skipper(const HasRun& has_run, std::unique_ptr<exec::Accelerator> next)
      : has_run_(has_run), next_(std::move(next)) {}

  bool run(exec::Block& block) override {
    return has_run_(block.index()) || (next_ && next_->run(block));
  }

 private:
  const HasRun& has_run_;
  std::unique_ptr<exec::Accelerator> next_;
};

void run_the_others(const exec::Launch& launch, exec::RunOptions options, const HasRun& has_run) {
  if (has_run) {
    options.make_accelerator = [&, make_next = options.make_accelerator] {
      return std::make_unique<Skipper>(has_run, make_next ? make_next() : nullptr);
    };
  }
  exec::run_grid(launch, options);
}

void run_unobserved(const exec::Launch& launch, exec::RunOptions& options, const HasRun& has_run) {
  if (!may_be_compiled(launch)) return run_the_others(launch, options, has_run);
  Variant& variant = variant_for(launch);
  if (variant.function() == nullptr) variant.consider(launch, {});
  options.make_accelerator = [&] { return std::make_unique<Tier>(launch, options, variant); };
  const Clock::time_point start = Clock::now();
  run_the_others(launch, options, has_run);
  if (variant.function() == nullptr) variant.count_launch(Clock::now() - start);
}

}  // namespace

void prepare(const exec::Launch& launch) {
  launch.kernel->require_supported();
  if (launch.controls->engine == exec::Engine::Native && may_be_compiled(launch))
    with_inlined_calls(launch, [](const exec::Launch& inlined) { variant_for(inlined); });
}

void run_grid(const exec::Launch& launch, exec::RunOptions options) {
  finish_grid(launch, std::move(options), {});
}

void finish_grid(const exec::Launch& launch, exec::RunOptions options, const HasRun& has_run) {
  if (options.make_observer) return run_the_others(launch, options, has_run);
  with_inlined_calls(
      launch, [&](const exec::Launch& inlined) { run_unobserved(inlined, options, has_run); });
}

}  // namespace warpglass::native
