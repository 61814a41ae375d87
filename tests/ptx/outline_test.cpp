#include "ptx/outline.h"

#include <gtest/gtest.h>

#include "ptx/parse.h"

namespace warpglass::ptx {
namespace {

const std::string kText = R"(// A comment with a { in it
.version 8.0
.target sm_90
.address_size 64
.func (.param .b32 result) helper(.param .b32 given);
.global .b32 table[2] = {1, 2};
.global .u64 pointer = generic(table);
.global .b32 unused;
.visible .entry first() {
  .reg .b32 %r;
  ld.global.b32 %r, [unused];  // }
  ret;
}
.visible .entry second()
.maxntid 32, 1, 1
{
  .param .b32 in;
  .param .b32 out;
  {
  call.uni (out), helper, (in);
}
  ret;
}
.func (.param .b32 result) helper(.param .b32 given) {
  .reg .b64 %rd;
  ld.global.u64 %rd, [pointer];
  ret;
}
.file 1 "a;b{.cu"
)";

std::string global_names(const Module& module) {
  std::string names;
  for (const Function& function : module.functions)
    names += function.is_defined ? function.name + " " : "";
  for (const Variable& variable : module.variables)
    names += variable.space == Space::Global ? variable.name + " " : "";
  return names;
}

TEST(Outline, CutsAKernelWithAllThatItReaches) {
  const Outline outline = Outline::of(kText).value();
  EXPECT_EQ(outline.kernel_names(), (std::vector<std::string>{"first", "second"}));
  EXPECT_FALSE(outline.has_kernel("helper"));
  EXPECT_EQ(global_names(parse(outline.cut_kernel("first"))), "first unused ");
  EXPECT_EQ(global_names(parse(outline.cut_kernel("second"))), "helper second table pointer ");
  EXPECT_EQ(global_names(parse(outline.cut_variables())), "table pointer unused ");
}

TEST(Outline, KeepsLinesAndFiles) {
  const Module part = parse(Outline::of(kText).value().cut_kernel("second"));
  EXPECT_EQ(part.functions.at(0).body.at(0).ptx_line, 26U);
  EXPECT_EQ(part.files, std::vector<std::string>{"a;b{.cu"});
}

TEST(Outline, IsNotMadeOfWhatCannotBeCut) {
  EXPECT_FALSE(Outline::of(kText + ".func f() { p: .callprototype _ (); }"));
  EXPECT_FALSE(Outline::of(kText + ".global .b32 a, b;"));
  EXPECT_FALSE(Outline::of(kText + ".entry open() {"));
}

}  // namespace
}  // namespace warpglass::ptx
