// The forms that came after sm_90. The values are worked out by hand from PTX's manual.

#include <gmock/gmock.h>

#include <bit>

#include "tests/exec/harness.h"

namespace warpglass::exec::testing {
namespace {

uint32_t bits(float value) { return std::bit_cast<uint32_t>(value); }

/// What each thread of a warp leaves in %r9.
std::vector<uint32_t> results_of(const std::string& body) {
  return KernelRun(body + "st.global.u32 [%mine], %r9;").run(1, 32);
}

uint32_t result_of(const std::string& body) { return results_of(body).front(); }

uint32_t converted(const std::string& form, const std::string& sources) {
  return result_of(fmt::format("cvt.{} %h1, {}; cvt.u32.u16 %r9, %h1;", form, sources));
}

TEST(Sm120, PackedFloatsRoundAndFlushEachHalf) {
  const std::string pairs =
      "mov.b64 %rd1, {0f3f800000, 0f00800000}; mov.b64 %rd2, {0f30800000, 0f3f000000};";
  const auto half = [&](const std::string& instruction, const char* parts) {
    return result_of(fmt::format("{}{}; mov.b64 {}, %rd3;", pairs, instruction, parts));
  };
  EXPECT_EQ(half("add.f32x2 %rd3, %rd1, %rd2", "{%r9, _}"), bits(1));
  EXPECT_EQ(half("add.rp.f32x2 %rd3, %rd1, %rd2", "{%r9, _}"), bits(1) + 1);
  EXPECT_EQ(half("sub.rz.f32x2 %rd3, %rd1, %rd2", "{%r9, _}"), bits(1) - 1);
  EXPECT_EQ(half("mul.f32x2 %rd3, %rd1, %rd2", "{_, %r9}"), 0x0040'0000);
  EXPECT_EQ(half("mul.ftz.f32x2 %rd3, %rd1, %rd2", "{_, %r9}"), 0);
  EXPECT_EQ(half("fma.rn.f32x2 %rd3, %rd2, %rd2, %rd2", "{_, %r9}"), bits(0.75));
}

TEST(Sm120, MinAndMaxTakeThreeInputs) {
  EXPECT_EQ(result_of("min.f32 %r9, 2.0, 1.0, -3.0;"), bits(-3));
  EXPECT_EQ(result_of("max.abs.f32 %r9, 2.0, 1.0, -3.0;"), bits(3));
  EXPECT_EQ(result_of("max.f32 %r9, 2.0, 1.0, 0f7fc00000;"), bits(2));
  EXPECT_EQ(result_of("max.NaN.f32 %r9, 2.0, 1.0, 0f7fc00000;"), 0x7fff'ffff);
}

TEST(Sm120, NarrowFloatsRoundToEvenAndSaturate) {
  EXPECT_EQ(converted("rn.satfinite.e2m1x2.f32", "2.5, -0.75"), 0x4a);
  EXPECT_EQ(converted("rn.satfinite.e2m1x2.f32", "0fff800000, 0fffc00000"), 0xf7);
  EXPECT_EQ(converted("rn.satfinite.relu.e2m1x2.f32", "-1.0, 5.0"), 0x06);
  EXPECT_EQ(converted("rn.satfinite.e2m3x2.f32", "100.0, -0.125"), 0x1f21);
  EXPECT_EQ(converted("rn.satfinite.e3m2x2.f32", "28.0, 0.0625"), 0x1f01);
  EXPECT_EQ(result_of("cvt.rn.f16x2.e2m1x2 %r9, 0xf1;"), 0xc600'3800);
  EXPECT_EQ(result_of("cvt.rn.f16x2.e3m2x2 %r9, 0x1f21;"), 0x4f00'ac00);
}

TEST(Sm120, ScalesArePowersOfTwo) {
  EXPECT_EQ(converted("rz.ue8m0x2.f32", "3.0, 0.0"), 0x8000);
  EXPECT_EQ(converted("rp.ue8m0x2.f32", "3.0, 4.0"), 0x8181);
  EXPECT_EQ(converted("rp.satfinite.ue8m0x2.f32", "0f7f7fffff, 0f7fc00000"), 0xfeff);
  EXPECT_EQ(result_of("cvt.rn.bf16x2.ue8m0x2 %r9, 0x8000;"), 0x4000'0040);
}

/// A is all `a`, B all `b`, and C all 1. %r9 is in the lower eight rows.
std::vector<uint32_t> product(const std::string& form, uint32_t a, uint32_t b,
                              const std::string& more = "") {
  return results_of(fmt::format(
      "mov.b32 %r1, {}; mov.b32 %r2, {}; mov.b32 %r3, 0f3f800000; mad.lo.u32 %r4, %tid_x, 0x100, "
      "0x7f7f7000;"
      "mma.{} {{%r7, %r8, %r9, %r10}}, {{%r1, %r1, %r1, %r1}}, {}, {{%r3, %r3, %r3, %r3}}{};",
      a, b, form, form.starts_with("sp") ? "{%r2, %r2, %r2, %r2}" : "{%r2, %r2}", more));
}

TEST(Sm120, ProductsMixNarrowTypes) {
  // 1.5 as e2m1 in the middle of its byte, times -2 as e3m2.
  EXPECT_EQ(product("sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e3m2.f32", 0x0c0c'0c0c,
                    0x3030'3030)[0],
            bits(1 - 32 * 3));
  // Only the last of each four elements of B is not zero, and every other chunk picks it.
  EXPECT_EQ(
      product("sp::ordered_metadata.sync.aligned.m16n8k64.row.col.kind::f8f6f4.f32.e4m3.e2m3.f32",
              0x3838'3838, 0x0800'0000, ", 0xe4e4e4e4, 0")[0],
      bits(1 + 8));
}

TEST(Sm120, EachBlockOfARowHasItsScale) {
  // The second byte of %r4 is 2^(lane - 15), and row 8 + r has its scale in lane 4r + 3.
  EXPECT_EQ(
      product("sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3."
              "e4m3.f32.ue8m0",
              0x3838'3838, 0x3838'3838, ", %r4, {1, 1}, 0x80, {0, 0}"),
      tabulate(32, [](uint32_t lane) {
        return bits(1 + std::ldexp(64.0F, static_cast<int>(lane / 4 * 4 + 3) - 15));
      }));
  EXPECT_EQ(
      product("sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1."
              "e2m1.f32.ue4m3",
              0x2222'2222, 0x2222'2222, ", 0x48403c38, {0, 0}, 0x38383840, {0, 0}")[0],
      bits(1 + 16 * (2 + 1.5F + 2 + 4)));
}

// Each byte of the tile starts as its own offset.
const std::string kTile = R"(
  .shared .align 16 .b8 tile[256]; mov.u32 %r1, tile; mad.lo.u32 %r2, %tid_x, 8, %r1;
  mad.lo.u32 %r3, %tid_x, 0x08080808, 0x03020100; add.u32 %r4, %r3, 0x04040404;
  st.shared.v2.b32 [%r2], {%r3, %r4}; rem.u32 %r5, %tid_x, 16; mad.lo.u32 %r5, %r5, 16, %r1;)";

TEST(Sm120, TilesOfBytesAreUnpackedAndTransposed) {
  EXPECT_EQ(
      results_of(kTile + "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {%r9}, [%r5];")[9],
      0x0203'0202);
  EXPECT_EQ(
      results_of(kTile + "ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%r8, %r9}, [%r5];")[9],
      0x7a6a'5a4a);
  EXPECT_EQ(result_of(kTile + "stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%r5], {%r3};"
                              "ld.shared.b32 %r9, [tile+24];"),
            0x6343'2303);
  EXPECT_EQ(
      result_of(kTile + "st.bulk.weak.shared::cta [tile+8], 8, 0; ld.shared.b32 %r8, [tile+12];"
                        "ld.shared.b32 %r9, [tile+16]; add.u32 %r9, %r9, %r8;"),
      0x1312'1110);
}

TEST(Sm120, NoClusterIsEverCancelled) {
  KernelRun kernel(R"(
    .shared .align 16 .b8 answer[16]; .shared .b64 signal; .reg .b128 response;
    mbarrier.init.shared.b64 [signal], 1; mbarrier.arrive.expect_tx.shared.b64 _, [signal], 16;
    clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [answer], [signal];
    mbarrier.test_wait.parity.shared.b64 %p1, [signal], 0; ld.shared.b128 response, [answer];
    clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p2, response;
    selp.u32 %r1, 1, 0, %p1; @%p2 mov.u32 %r1, 2; st.global.u32 [%mine], %r1;)");
  EXPECT_EQ(kernel.run(3, 1), std::vector<uint32_t>(3, 1));
}

}  // namespace
}  // namespace warpglass::exec::testing
