// The cache by itself. Its use by several pools at once is in pool_test.cc.

#include "compiler/pool/cache.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <fstream>

#include "compiler/pool/build_identity.h"
#include "compiler/pool/scratch_directory.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class CacheTest : public testing::Test {
 protected:
  fs::path OnlyEntry() const { return fs::directory_iterator(directory_.path())->path(); }

  ScratchDirectory directory_;
  Cache cache_{{.directory = directory_.path()}, "build 1"};
};

TEST_F(CacheTest, TheKeyIsTheRequestAndTheIdentity) {
  const std::string bytes("a\0b", 3);
  ASSERT_TRUE(cache_.Store("request", bytes).ok());
  ASSERT_TRUE(cache_.Store("empty", "").ok());
  EXPECT_EQ(Cache({.directory = directory_.path()}, "build 1").Find("request"), bytes);
  EXPECT_EQ(Cache({.directory = directory_.path()}, "build 2").Find("request"), std::nullopt);
  EXPECT_EQ(cache_.Find("empty"), "");
  EXPECT_EQ(cache_.Find("another"), std::nullopt);
}

TEST_F(CacheTest, AnEntryCutAnywhereIsAMiss) {
  ASSERT_TRUE(cache_.Store("request", "result").ok());
  for (uintmax_t size = fs::file_size(OnlyEntry()); size-- > 0;) {
    fs::resize_file(OnlyEntry(), size);
    EXPECT_EQ(cache_.Find("request"), std::nullopt) << size;
  }
}

TEST_F(CacheTest, AnAlteredEntryIsAMissUntilStoredAgain) {
  ASSERT_TRUE(cache_.Store("request", "result").ok());
  std::fstream(OnlyEntry()).seekp(-1, std::ios::end) << 'T';
  EXPECT_EQ(cache_.Find("request"), std::nullopt);
  ASSERT_TRUE(cache_.Store("request", "result").ok());
  EXPECT_EQ(cache_.Find("request"), "result");
}

TEST_F(CacheTest, AnEntryThatOthersMayWriteIsAMissUntilStoredAgain) {
  ASSERT_TRUE(cache_.Store("request", "result").ok());
  fs::permissions(OnlyEntry(), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache_.Find("request"), std::nullopt);
  ASSERT_TRUE(cache_.Store("request", "result").ok());
  EXPECT_EQ(fs::status(OnlyEntry()).permissions(), fs::perms(0600));
  EXPECT_EQ(cache_.Find("request"), "result");
}

TEST_F(CacheTest, StaysWithinCapacityByDroppingWhatIsLongestUnused) {
  constexpr uint64_t kCapacity = 20'000;
  Cache cache({.directory = directory_.path(), .capacity = kCapacity}, "");
  for (int i = 0; i < 60; ++i) {
    // File times are coarse, so the test moves them instead of waiting.
    for (const fs::directory_entry& entry : fs::directory_iterator(directory_.path())) {
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::minutes(1));
    }
    ASSERT_TRUE(cache.Store(std::to_string(i), std::string(900, 'x')).ok());
    ASSERT_TRUE(cache.Find("0").has_value());
    ASSERT_LE(MeasureCache(directory_.path())->bytes, kCapacity);
  }
  ASSERT_TRUE(cache.Store("oversized", std::string(kCapacity, 'x')).ok());
  EXPECT_FALSE(cache.Find("oversized").has_value());
  EXPECT_FALSE(cache.Find("1").has_value());
  EXPECT_TRUE(cache.Find("50").has_value());
}

TEST_F(CacheTest, ClearRemovesOnlyEntries) {
  ASSERT_TRUE(cache_.Store("a", "1").ok());
  ASSERT_TRUE(cache_.Store("b", "2").ok());
  std::ofstream(directory_ / "my.kernel") << "mine";
  std::ofstream(directory_ / std::string(32, 'a')) << "mine";
  EXPECT_EQ(MeasureCache(directory_.path())->entries, 2);
  EXPECT_EQ(ClearCache(directory_.path())->entries, 2);
  EXPECT_EQ(std::distance(fs::directory_iterator(directory_.path()), {}), 2);
  EXPECT_EQ(cache_.Find("a"), std::nullopt);
}

TEST_F(CacheTest, AMissingDirectoryIsEmptyAndWritable) {
  const std::string missing = directory_ / "not/yet";
  EXPECT_EQ(ClearCache(missing)->entries, 0);
  EXPECT_TRUE(CheckCacheWritable(missing).ok());
  EXPECT_TRUE(fs::is_empty(directory_.path()));
}

TEST_F(CacheTest, AFileInTheDirectorysPlaceIsNamed) {
  const std::string file = directory_ / "file";
  std::ofstream(file) << "text";
  EXPECT_THAT(MeasureCache(file).status().message(), HasSubstr(file));
  EXPECT_THAT(CheckCacheWritable(file).message(), HasSubstr(file));
  EXPECT_THAT(Cache({.directory = file}, "").Store("a", "1").message(), HasSubstr(file));
}

TEST(CacheOptionsTest, EachSourceBeatsTheOneBefore) {
  unsetenv("INGOT_CACHE_DIR");
  unsetenv("XDG_CACHE_HOME");
  setenv("HOME", "/home/me", 1);
  EXPECT_EQ(ChooseCacheOptions({})->directory, "/home/me/.cache/ingot/kernels");
  setenv("XDG_CACHE_HOME", "/caches", 1);
  EXPECT_EQ(ChooseCacheOptions({})->directory, "/caches/ingot/kernels");
  setenv("INGOT_CACHE_DIR", "/variable", 1);
  EXPECT_EQ(ChooseCacheOptions({})->directory, "/variable");
  EXPECT_EQ(ChooseCacheOptions("/flag")->directory, "/flag");
}

TEST(CacheOptionsTest, AVariableSetsTheCapacity) {
  setenv("INGOT_CACHE_SIZE", "big", 1);
  EXPECT_THAT(ChooseCacheOptions({}).status().message(), HasSubstr("INGOT_CACHE_SIZE"));
  setenv("INGOT_CACHE_SIZE", "2K", 1);
  EXPECT_EQ(ChooseCacheOptions({})->capacity, 2048);
}

TEST(BuildIdentityTest, FollowsContentsArgumentsAndLibrariesButNotThePath) {
  const ScratchDirectory programs;
  std::ofstream(programs / "one") << "code 1";
  std::ofstream(programs / "copy") << "code 1";
  std::ofstream(programs / "two") << "code 2";
  const std::string identity = BuildIdentity({programs / "one"});
  EXPECT_EQ(identity, BuildIdentity({programs / "copy"}));
  EXPECT_NE(identity, BuildIdentity({programs / "two"}));
  EXPECT_NE(identity, BuildIdentity({programs / "one", "--flag"}));
  EXPECT_THAT(identity, HasSubstr("libc.so"));
}

}  // namespace
}  // namespace ingot
