#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <sstream>

#include "records/entry.h"
#include "records/journal.h"
#include "records/json/read.h"
#include "records/json/write.h"
#include "records/kernels.h"
#include "support/files.h"

namespace warpglass::records {
namespace {

Launch random_launch(std::mt19937& random) {
  const std::string kernel = std::array{"plain", "\"quoted\"\n", "größe</script>"}[random() % 3];
  const auto figure = [&] { return std::ldexp(random(), static_cast<int>(random() % 80) - 60); };
  Launch launch{.kernel = kernel, .symbol = kernel + std::to_string(random() % 2)};
  launch.time = Nanoseconds(figure());
  launch.lines.resize(random() % 3, {"a.cu", 7, figure(), "memory", "x = y;"});
  launch.stalls.add("memory", figure());
  launch.counters.add("dram__bytes_read.sum", figure());
  launch.placement.stream = uint64_t{random()} << 20;
  return launch;
}

std::string bytes_of(const auto& record) {
  std::string bytes;
  encode(record, bytes);
  return bytes;
}

TEST(Records, LaunchesComeBackExactlyFromAListAndFromJson) {
  std::mt19937 random(1);
  Profile profile;
  std::string expected;
  for (int i = 0; i < 2000; ++i) {
    const Launch launch = random_launch(random);
    profile.launches.push_back(launch);
    expected += bytes_of(launch);
  }
  std::string text;
  write_json(profile, [&](std::string_view piece) { text += piece; });
  const std::string path = testing::TempDir() + "warpglass_records.json";
  write_file(path, text);
  const Saved saved = read_saved(path);
  std::filesystem::remove(path);

  std::string actual;
  std::get<Profile>(saved).launches.for_each([&](const Launch& one) { actual += bytes_of(one); });
  EXPECT_TRUE(actual == expected);
}

TEST(Records, KernelsAreGroupedBySymbolOrByName) {
  List<Launch> launches;
  for (const auto& [symbol, time] : {std::pair{"f<int>", 1.0}, {"f<float>", 3.0}, {"f<int>", 4.0}})
    launches.push_back({.kernel = "f", .symbol = symbol, .time = Nanoseconds(time)});
  const std::vector<Kernel> instances = kernels_of(launches, Grouping::BySymbol);
  ASSERT_EQ(instances.size(), 2);
  EXPECT_EQ(instances[0].time.count(), 5);
  EXPECT_EQ(instances[0].longest.time.count(), 4);
  EXPECT_EQ(kernels_of(launches, Grouping::ByName).at(0).launches, 3);
}

class Journal : public testing::Test {
 protected:
  /// The messages of the problems that can be read.
  std::string read(const std::string& bytes) {
    std::istringstream journal(bytes);
    std::string messages;
    tally_ =
        read_journal(journal, [&](Entry& entry) { messages += std::get<Problem>(entry).message; });
    return messages;
  }

  static std::string frame(JournalWriter& writer, const char* message) {
    return writer.frame(Problem{.message = message});
  }

  JournalWriter one_;
  JournalWriter other_;
  JournalTally tally_;
};

TEST_F(Journal, KeepsTheOrderOfSeveralWriters) {
  std::string bytes;
  for (const char* message : {"a", "b", "a", "c"}) {
    bytes += frame(one_, message);
    bytes += frame(other_, "-");
  }
  EXPECT_EQ(read(bytes), "a-b-a-c-");
  EXPECT_FALSE(tally_.is_damaged);
}

TEST_F(Journal, NoticesAFrameThatIsCutOrChangedAnywhereAndReadsOn) {
  const std::string first = frame(one_, "first ");
  const std::string last = frame(one_, "last");
  const std::string victim = frame(other_, "victim");
  for (size_t at = 1; at < victim.size(); ++at) {
    std::string changed = victim;
    changed[at] ^= 1;
    for (const std::string& damaged : {victim.substr(0, at), changed}) {
      EXPECT_EQ(read(std::string(first).append(damaged).append(last)), "first last") << at;
      EXPECT_TRUE(tally_.is_damaged) << at;
    }
  }
}

}  // namespace
}  // namespace warpglass::records
