// The fast functions run on the special function unit, as on a GPU.

#define APPROXIMATE(instruction, x) ({ float result; __asm__(instruction " %0, %1;" : "=f"(result) : "f"(x)); result; })

#define FAST_OF_ONE(name, value)                 \
  BUILTIN float name(float x) { return value; } \
  EACH_VECTOR(VECTOR_OF_ONE, float, name, float)
#define FAST_OF_TWO(name, value)                          \
  BUILTIN float name(float x, float y) { return value; } \
  EACH_VECTOR(VECTOR_OF_TWO, float, name, float)

FAST_OF_ONE(native_recip, APPROXIMATE("rcp.approx.ftz.f32", x))
FAST_OF_ONE(native_rsqrt, APPROXIMATE("rsqrt.approx.ftz.f32", x))
FAST_OF_ONE(native_sqrt, APPROXIMATE("sqrt.approx.ftz.f32", x))
FAST_OF_ONE(native_sin, APPROXIMATE("sin.approx.ftz.f32", x))
FAST_OF_ONE(native_cos, APPROXIMATE("cos.approx.ftz.f32", x))
FAST_OF_ONE(native_exp2, APPROXIMATE("ex2.approx.ftz.f32", x))
FAST_OF_ONE(native_log2, APPROXIMATE("lg2.approx.ftz.f32", x))
FAST_OF_ONE(native_tan, native_sin(x) * native_recip(native_cos(x)))
FAST_OF_ONE(native_exp, native_exp2(x * M_LOG2E_F))
FAST_OF_ONE(native_exp10, native_exp2(x * (M_LN10_F * M_LOG2E_F)))
FAST_OF_ONE(native_log, native_log2(x) * M_LN2_F)
FAST_OF_ONE(native_log10, native_log2(x) * (M_LN2_F * M_LOG10E_F))
FAST_OF_TWO(native_divide, x * native_recip(y))
FAST_OF_TWO(native_powr, native_exp2(y * native_log2(x)))
// This one is within the two ulps that the full function is allowed.
FAST_OF_ONE(rsqrt, APPROXIMATE("rsqrt.approx.f32", x))

#define MAD_HI(N, T) BUILTIN T##N mad_hi(T##N a, T##N b, T##N c) { return mul_hi(a, b) + c; }
#define INTEGER_FUNCTIONS(T, unused)                                           \
  EACH_WIDTH(MAD_HI, T)                                                        \
  BUILTIN T ctz(T x) { return x == 0 ? 8 * sizeof x : __builtin_ctzl(x); } \
  EACH_VECTOR(VECTOR_OF_ONE, T, ctz, T)
EACH_INTEGER(INTEGER_FUNCTIONS, )

#define SMOOTHSTEP(N, T) \
  BUILTIN T##N smoothstep(T low, T high, T##N x) { return smoothstep((T##N)low, (T##N)high, x); }
EACH_VECTOR(SMOOTHSTEP, double)
