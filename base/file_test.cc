#include "base/file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

namespace ingot {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class FileTest : public ::testing::Test {
 protected:
  FileTest() { fs::create_directories(directory_); }

  int64_t FileCount() const { return std::distance(fs::directory_iterator(directory_), {}); }

  const fs::path directory_ =
      ::testing::TempDir() + ::testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string path_ = directory_ / "file";
};

TEST_F(FileTest, ReadsBackWhatWasWritten) {
  for (const std::string& text : {std::string(), std::string(100'000, 'x')}) {
    ASSERT_TRUE(WriteFile(path_, AsBytes(text)).ok());
    EXPECT_EQ(*ReadFile(path_), text);
    EXPECT_EQ(AsText(MappedFile::Open(path_)->bytes()), text);
  }
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(FileTest, EvictedPagesComeBack) {
  ASSERT_TRUE(WriteFile(path_, AsBytes("abcdef")).ok());
  const Result<MappedFile> file = MappedFile::Open(path_);
  file->Evict(file->bytes().subspan(2));
  EXPECT_EQ(AsText(file->bytes()), "abcdef");
}

TEST_F(FileTest, MappingNamesWhatIsWrongWithAPath) {
  EXPECT_THAT(MappedFile::Open(path_).status().message(), HasSubstr("No such file"));
  EXPECT_THAT(MappedFile::Open(directory_).status().message(), HasSubstr("a directory"));
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_THAT(MappedFile::Open(path_).status().message(), HasSubstr("not a regular file"));
}

TEST_F(FileTest, AnAbandonedWriteLeavesTheOldFile) {
  ASSERT_TRUE(WriteFile(path_, AsBytes("old")).ok());
  ASSERT_TRUE(AtomicFile::Create(path_)->Append(AsBytes("new")).ok());
  EXPECT_EQ(*ReadFile(path_), "old");
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(FileTest, AKilledWriterLeavesNoFileAtThePath) {
  const auto write_and_die = [&] {
    Result<AtomicFile> file = AtomicFile::Create(path_);
    if (file->Append(AsBytes("half")).ok()) std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_FALSE(fs::exists(path_));
}

TEST_F(FileTest, OverwritesAndGoesOnAppending) {
  Result<AtomicFile> file = AtomicFile::Create(path_);
  ASSERT_TRUE(file->Append(AsBytes("abc")).ok());
  ASSERT_TRUE(file->Overwrite(1, AsBytes("X")).ok());
  ASSERT_TRUE(file->Append(AsBytes("d")).ok());
  ASSERT_TRUE(file->Commit().ok());
  EXPECT_EQ(*ReadFile(path_), "aXcd");
}

TEST_F(FileTest, WritesThroughALink) {
  ASSERT_TRUE(WriteFile(path_, AsBytes("old")).ok());
  fs::create_symlink(path_, directory_ / "link");
  ASSERT_TRUE(WriteFile(directory_ / "link", AsBytes("new")).ok());
  EXPECT_EQ(*ReadFile(path_), "new");
}

TEST_F(FileTest, TellsBadPathsFromFailedWrites) {
  EXPECT_EQ(WriteFile(directory_, AsBytes("x")).code(), StatusCode::kBadInput);
  EXPECT_EQ(WriteFile(directory_ / "absent/file", AsBytes("x")).code(), StatusCode::kBadInput);
  const Status full = WriteFile("/dev/full", AsBytes("x"));
  EXPECT_EQ(full.code(), StatusCode::kFailed);
  EXPECT_THAT(full.message(), HasSubstr("No space left"));
}

}  // namespace
}  // namespace ingot
