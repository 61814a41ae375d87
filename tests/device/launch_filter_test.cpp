#include "device/launch_filter.h"

#include <gmock/gmock.h>

#include <thread>

#include "support/error.h"

namespace warpglass::device {
namespace {

using testing::ElementsAre;

const std::string kScale = "_Z5scaleILi32EEvPi";  // void scale<32>(int*)

bool selects(const Settings& settings, const Marks& marks = {}) {
  return LaunchFilter(settings).selects(kScale, marks);
}

TEST(LaunchFilter, MatchesNamesAndTemplateArgumentsButNoParameters) {
  for (const char* pattern : {"", "^scale$", "scale<32>", "regex:sc.le", "<\\d+>"})
    EXPECT_TRUE(selects({.kernel_pattern = pattern})) << pattern;
  for (const char* pattern : {"int", "scale<16>", "^cale"})
    EXPECT_FALSE(selects({.kernel_pattern = pattern})) << pattern;
  EXPECT_THROW(selects({.kernel_pattern = "scale("}), Error);
}

TEST(LaunchFilter, SkipsAndCountsOnlyTheLaunchesThatMatch) {
  LaunchFilter filter({.kernel_pattern = "wanted", .launch_skip = 1, .launch_count = 2});
  std::vector<bool> selected;
  for (const char* name : {"other", "wanted", "other", "wanted", "other", "wanted", "wanted"})
    selected.push_back(filter.selects(name, {}));
  EXPECT_THAT(selected, ElementsAre(false, false, false, true, false, true, false));
}

TEST(LaunchFilter, MatchesWholeRangesInTheirOrder) {
  const Marks marks{.ranges = {"epoch", "step", "forward"}};
  for (const char* range : {"step", "step/forward", "domain@epoch/step/"})
    EXPECT_TRUE(selects({.range = range}, marks)) << range;
  for (const char* range : {"ste", "forward/step", "epoch/forward"})
    EXPECT_FALSE(selects({.range = range}, marks)) << range;
  EXPECT_FALSE(selects({}, {.is_profiling = false}));
}

TEST(Markers, KeepPushedRangesToTheirThreadAndShareStartedOnes) {
  Markers markers(true);
  const uint64_t shared = markers.start_range("shared");
  EXPECT_EQ(markers.push_range("outer"), 0);
  EXPECT_EQ(markers.push_range("inner"), 1);
  std::thread([&] {
    EXPECT_THAT(markers.current().ranges, ElementsAre("shared"));
    EXPECT_EQ(markers.pop_range(), -1);
  }).join();
  EXPECT_THAT(markers.current().ranges, ElementsAre("shared", "outer", "inner"));
  markers.end_range(shared);
  EXPECT_EQ(markers.pop_range(), 1);
  EXPECT_THAT(markers.current().ranges, ElementsAre("outer"));
}

}  // namespace
}  // namespace warpglass::device
