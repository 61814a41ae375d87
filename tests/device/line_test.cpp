#include "device/line.h"

#include <gtest/gtest.h>

namespace warpglass::device {
namespace {

TaskRef join(Line& line, uint64_t number) {
  const TaskRef task = std::make_shared<Task>();
  task->number = number;
  line.join(*task);
  return task;
}

TEST(Line, OffersTheEarliestReadyTaskAndOnlyWhileItIsFree) {
  Line line;
  const std::array tasks{join(line, 0), join(line, 1), join(line, 2)};
  EXPECT_EQ(line.candidate(), nullptr);
  line.make_ready(tasks[2]);
  line.make_ready(tasks[1]);
  EXPECT_EQ(line.candidate(), tasks[1].get());
  EXPECT_FALSE(line.is_first(*tasks[1]));
  EXPECT_EQ(line.start_candidate(), tasks[1]);
  EXPECT_EQ(line.candidate(), nullptr);
  line.release();
  EXPECT_EQ(line.candidate(), tasks[2].get());
}

TEST(Line, ResumesTasksInTheOrderInWhichTheyYielded) {
  Line line;
  const std::array tasks{join(line, 0), join(line, 1)};
  line.rejoin(*tasks[1]);
  line.rejoin(*tasks[0]);
  for (const size_t next : {1, 0}) {
    ASSERT_TRUE(line.resume_one());
    EXPECT_TRUE(line.is_held_by(*tasks[next]));
    EXPECT_FALSE(line.resume_one());
    line.release();
  }
}

}  // namespace
}  // namespace warpglass::device
