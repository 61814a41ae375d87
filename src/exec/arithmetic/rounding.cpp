#include "exec/arithmetic/rounding.h"

#include <array>
#include <cfenv>

#include "exec/lanewise.h"

namespace warpglass::exec::arithmetic {
namespace {

/// Sets the direction in which this thread rounds, until the end of the scope.
class RoundingScope {
 public:
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;

#ifdef __x86_64__
  // `fesetround` would also set the x87 unit's mode, which costs more than the instruction does.
  explicit RoundingScope(Rounding rounding) : saved_(__builtin_ia32_stmxcsr()) {
    static constexpr std::array<unsigned, 4> kModes = {0x0000, 0x6000, 0x2000, 0x4000};
    __builtin_ia32_ldmxcsr(saved_ | kModes[static_cast<size_t>(rounding)]);
  }
  ~RoundingScope() { __builtin_ia32_ldmxcsr(saved_); }
#else
  explicit RoundingScope(Rounding rounding) : saved_(std::fegetround()) {
    static constexpr std::array kModes = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(kModes[static_cast<size_t>(rounding)]);
  }
  ~RoundingScope() { std::fesetround(static_cast<int>(saved_)); }
#endif

 private:
  unsigned saved_;
};

/// The instruction as decoded so far, for a wrapper to run.
Op decoded_so_far(Decoder& decoder, Handler handler) {
  Op op = decoder.op();
  op.handler = handler;
  return op;
}

struct Rounded {
  Op inner;
  Rounding rounding;
};

struct Saturated {
  Op inner;
  Op clamp;
};

template <class Float>
Handler clamp_handler() {
  return vectorised_handler([](Float value) { return saturate(value); });
}

std::optional<Rounding> as_rounding(std::optional<size_t> choice) {
  return choice ? std::optional(static_cast<Rounding>(*choice)) : std::nullopt;
}

}  // namespace

std::optional<Rounding> take_rounding(Decoder& decoder) {
  return as_rounding(decoder.take_one_of({"rn", "rz", "rm", "rp", "rna"}));
}

std::optional<Rounding> take_integer_rounding(Decoder& decoder) {
  return as_rounding(decoder.take_one_of({"rni", "rzi", "rmi", "rpi"}));
}

Handler with_rounding(Decoder& decoder, Rounding rounding, Handler handler) {
  if (rounding == Rounding::Nearest) return handler;
  if (rounding == Rounding::NearestAway) decoder.refuse("only a conversion to tf32 has .rna");
  decoder.set_details(Rounded{decoded_so_far(decoder, handler), rounding});
  return [](Warp& warp, const Op& op, LaneMask lanes) {
    const auto& [inner, direction] = op.details_as<Rounded>();
    const RoundingScope scope(direction);
    inner.handler(warp, inner, lanes);
  };
}

Handler with_saturation(Decoder& decoder, Handler handler) {
  Op clamp;
  clamp.handler =
      decoder.type() == ptx::Type::F64 ? clamp_handler<double>() : clamp_handler<float>();
  clamp.slots[0] = clamp.slots[1] = decoder.op().slots[0];
  decoder.set_details(Saturated{decoded_so_far(decoder, handler), clamp});
  return [](Warp& warp, const Op& op, LaneMask lanes) {
    const auto& steps = op.details_as<Saturated>();
    steps.inner.handler(warp, steps.inner, lanes);
    steps.clamp.handler(warp, steps.clamp, lanes);
  };
}

}  // namespace warpglass::exec::arithmetic
