#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/cache.h"
#include "support/error.h"
#include "support/files.h"
#include "support/output_file.h"

namespace warpglass {
namespace {

namespace fs = std::filesystem;

class Storage : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(folder_.data()), nullptr);
    ::setenv("WARPGLASS_CACHE", folder_.c_str(), 1);
  }
  void TearDown() override {
    ::unsetenv("WARPGLASS_CACHE_SIZE");
    fs::remove_all(folder_);
  }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string contents(const std::string& name) const { return read_file(path(name), kMiB); }

  std::string folder_ = testing::TempDir() + "warpglass-XXXXXX";
};

TEST_F(Storage, ARewrittenFileKeepsItsMode) {
  for (const mode_t mode : {0600, 0664, 0755}) {
    write_file(path("report"), "old");
    ::chmod(path("report").c_str(), mode);
    write_file(path("report"), "new");
    EXPECT_EQ(fs::status(path("report")).permissions(), fs::perms(mode));
  }
}

TEST_F(Storage, ARewrittenFileKeepsItsLinks) {
  fs::create_symlink("report", path("symbolic"));
  write_file(path("symbolic"), "through a link to nothing");
  fs::create_hard_link(path("report"), path("hard"));
  write_file(path("symbolic"), "new");
  EXPECT_TRUE(fs::is_symlink(path("symbolic")));
  EXPECT_EQ(contents("hard"), "new");
}

TEST_F(Storage, AnOpenStreamIsAppendedTo) {
  write_file(path("log"), "first ");
  const Descriptor log(::open(path("log").c_str(), O_WRONLY | O_APPEND));
  write_file(fmt::format("/dev/fd/{}", log.get()), "second");
  EXPECT_EQ(contents("log"), "first second");
}

TEST_F(Storage, AnAbandonedFileLeavesTheEarlierOneAndNoDraft) {
  const std::string longest_name(255, 'n');
  write_file(path(longest_name), "old");
  OutputFile(path(longest_name)).write(std::string(1 << 20, 'x'));
  EXPECT_EQ(contents(longest_name), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_F(Storage, ADamagedCacheEntryIsAbsent) {
  const Cache cache("kind");
  cache.write("key", "some\nbytes");
  EXPECT_EQ(cache.read("key"), "some\nbytes");
  fs::copy_file(cache.path_of("key"), cache.path_of("other"));
  EXPECT_EQ(cache.read("other"), std::nullopt);
  for (size_t size = fs::file_size(cache.path_of("key")); size-- > 0;) {
    fs::resize_file(cache.path_of("key"), size);
    EXPECT_EQ(cache.read("key"), std::nullopt) << size;
  }
}

TEST_F(Storage, ACacheDropsWhatWasUsedLongestAgoAndIsNotHeld) {
  ::setenv("WARPGLASS_CACHE_SIZE", "350KiB", 1);
  const Cache cache("kind");
  const std::string large(100 << 10, 'x');
  const Descriptor held = cache.hold_folder("held");
  for (const char* name : {"used", "unused", "later"}) cache.write(name, large);
  auto time = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (const char* name : {"held", "used", "unused", "later"})
    fs::last_write_time(cache.path_of(name), time += std::chrono::minutes(1));
  ASSERT_TRUE(cache.read("used"));
  cache.write("newest", large);
  for (const char* name : {"held", "used", "later", "newest"})
    EXPECT_TRUE(fs::exists(cache.path_of(name))) << name;
  EXPECT_FALSE(fs::exists(cache.path_of("unused")));
}

}  // namespace
}  // namespace warpglass
