// Instructions whose meaning is too intricate to write twice. clang compiles these calls of the
// interpreter's own code to bitcode, which the compiler widens from one lane to a warp. Each is
// named like its mnemonic, and may use no loop, no call and no memory but constant tables.

#include "exec/arithmetic/special/approximations.h"
#include "exec/arithmetic/subnormals.h"

namespace warpglass::exec::arithmetic {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define BORROW(mnemonic, Result, name, parameters, result) \
  Result name parameters asm(mnemonic);                    \
  Result name parameters { return result; }

#define BORROW_APPROXIMATION(form, name, parameters, call)                 \
  BORROW(form ".f32", float, name, parameters, Approximations(false).call) \
  BORROW(form ".ftz.f32", float, name##_flushed, parameters, Approximations(true).call)

// A shorter way to the same result, for when the condition holds in every lane.
#define SHORTCUT(mnemonic, name, parameters, condition, result)                            \
  BORROW(mnemonic " allows shortcut", bool, name##_allows_shortcut, parameters, condition) \
  BORROW(mnemonic " shortcut", float, name##_shortcut, parameters, result)
#define SHORTCUTS(form, name, parameters, condition, result) \
  SHORTCUT(form ".f32", name, parameters, condition, result) \
  SHORTCUT(form ".ftz.f32", name##_flushed, parameters, condition, result)
// NOLINTEND(bugprone-macro-parentheses)

BORROW_APPROXIMATION("rcp.approx", rcp, (float a), reciprocal(a))
BORROW_APPROXIMATION("sqrt.approx", root, (float a), root(a))
BORROW_APPROXIMATION("rsqrt.approx", rsqrt, (float a), reciprocal_root(a))
BORROW_APPROXIMATION("lg2.approx", lg2, (float a), logarithm(a))
BORROW_APPROXIMATION("ex2.approx", ex2, (float a), power_of_two(a))
BORROW_APPROXIMATION("div.approx", div_fast, (float a, float b), quotient(a, b, false))
BORROW_APPROXIMATION("div.full", div_full, (float a, float b), quotient(a, b, true))
BORROW("sin.approx.f32", float, sine, (float a), special::sine(a))
BORROW("sin.approx.ftz.f32", float, sine_flushed, (float a), special::sine(a))
BORROW("cos.approx.f32", float, cosine, (float a), special::cosine(a))
BORROW("cos.approx.ftz.f32", float, cosine_flushed, (float a), special::cosine(a))

inline bool is_ordinary(float a) { return to_bits(a) - to_bits(0x1p-126F) < 252U << 23; }
inline float inverse(float a) {
  return std::copysign(special::ordinary_reciprocal_magnitude(a), a);
}
SHORTCUTS("rcp.approx", rcp, (float a), is_ordinary(std::abs(a)), inverse(a))
SHORTCUTS("sqrt.approx", root, (float a), is_ordinary(a), special::ordinary_root(a))
SHORTCUTS("rsqrt.approx", rsqrt, (float a), is_ordinary(a), special::ordinary_reciprocal_root(a))
SHORTCUTS("ex2.approx", ex2, (float a), std::abs(a) < 125, special::ordinary_power_of_two(a))

BORROW("mul.ftz.f32", float, mul, (float a, float b), FlushSubnormals::apply(kProduct, a, b))
BORROW("mul.rn.ftz.f32", float, mul_rn, (float a, float b), FlushSubnormals::apply(kProduct, a, b))
BORROW("div.rn.ftz.f32", float, div_rn, (float a, float b), FlushSubnormals::apply(kQuotient, a, b))
BORROW("fma.rn.ftz.f32", float, fma_rn, (float a, float b, float c),
       FlushSubnormals::apply(kMultiplyAdd, a, b, c))

BORROW("cvt.rn.bf16.f32", uint32_t, to_bfloat, (float a), narrow(kBfloat, a))
BORROW("cvt.rn.bf16x2.f32", uint32_t, to_bfloats, (float a, float b),
       narrow(kBfloat, a) << 16 | narrow(kBfloat, b))
BORROW("cvt.rn.f16x2.f32", uint32_t, to_halves, (float a, float b),
       narrow(kHalf, a) << 16 | narrow(kHalf, b))

}  // namespace warpglass::exec::arithmetic
