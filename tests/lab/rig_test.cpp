#include "lab/rig.h"

#include <gtest/gtest.h>

#include "gpu/load.h"
#include "lab/kernels.h"
#include "support/error.h"

namespace warpglass::lab {
namespace {

TEST(Rig, RefusesAnEmptyLaunch) {
  Rig rig(gpu::load("t4"), kKiB);
  EXPECT_THROW(rig.run({.blocks = 0}), Error);
  EXPECT_THROW(rig.run({.threads = 0}), Error);
  EXPECT_THROW(rig.trace({.blocks = 0}), Error);
}

TEST(Rig, SaxpyLeavesNoFloatOut) { EXPECT_THROW(run_saxpy(gpu::load("t4"), 300), Error); }

}  // namespace
}  // namespace warpglass::lab
