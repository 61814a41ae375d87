#include "device/code.h"

#include <gtest/gtest.h>

#include "ptx/parse.h"

namespace warpglass::device {
namespace {

constexpr const char* kStore = "ld.param.u64 address, [out]; st.global.u32 [address], 1;";

const char* difference(const std::string& body, const ptx::Cubin::Kernel& compiled) {
  const ptx::Module program = ptx::parse(
      ".version 8.5\n.target sm_90\n.address_size 64\n"
      ".entry k(.param .u64 out) {\n.reg .b64 address;\n.reg .pred p;\n" +
      body + "\nret;\n}");
  return evident_difference(program, program.functions.at(0), compiled);
}

TEST(OtherTarget, AKernelThatEvidentlyDiffersIsNamed) {
  EXPECT_STREQ(difference(kStore, {.parameter_bytes = 16}), "it takes other parameters");
  EXPECT_STREQ(difference("ld.param.u64 address, [out];", {.parameter_bytes = 8}),
               "its PTX is empty");
  EXPECT_STREQ(difference("trap;", {.parameter_bytes = 8}), "its PTX only fails");
  EXPECT_STREQ(difference(kStore, {.parameter_bytes = 8, .is_empty = true}),
               "the GPU's code for it is empty");
}

TEST(OtherTarget, AKernelThatMayBeTheSameIsLetThrough) {
  EXPECT_STREQ(difference(kStore, {.parameter_bytes = 8}), nullptr);
  EXPECT_STREQ(difference("", {.parameter_bytes = 8, .is_empty = true}), nullptr);
  EXPECT_STREQ(difference("@p trap;", {.parameter_bytes = 8}), nullptr);
  EXPECT_STREQ(difference("@p bra done; trap; done:", {.parameter_bytes = 8}), nullptr);
}

}  // namespace
}  // namespace warpglass::device
