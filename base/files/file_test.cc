#include "base/files/file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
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

struct stat StatusOf(const std::string& path) {
  struct stat status{};
  EXPECT_EQ(stat(path.c_str(), &status), 0);
  return status;
}

TEST_F(FileTest, AReplacementKeepsTheMode) {
  ASSERT_TRUE(WriteFile(path_, AsBytes("old")).ok());
  for (const int mode : {0600, 0640, 0666, 0750}) {
    fs::permissions(path_, fs::perms(mode));
    ASSERT_TRUE(WriteFile(path_, AsBytes("new")).ok());
    EXPECT_EQ(fs::status(path_).permissions(), fs::perms(mode));
  }
}

TEST_F(FileTest, AReplacementKeepsTheOwnerAndTheGroup) {
  ASSERT_TRUE(WriteFile(path_, AsBytes("old")).ok());
  if (chown(path_.c_str(), 123, 456) != 0) GTEST_SKIP() << "only root gives files away";
  ASSERT_TRUE(WriteFile(path_, AsBytes("new")).ok());
  EXPECT_EQ(StatusOf(path_).st_uid, 123);
  EXPECT_EQ(StatusOf(path_).st_gid, 456);
}

TEST_F(FileTest, AReplacementKeepsTheAclAndInheritsNone) {
  constexpr char kAccess[] = "system.posix_acl_access";
  // As the kernel stores user::rw-, user:0:r--, group::---, mask::r--, other::---.
  const std::array<uint16_t, 22> acl = {2, 0, 1, 6,    0, 0, 2, 4,    0, 0, 4,
                                        0, 0, 0, 0x10, 4, 0, 0, 0x20, 0, 0, 0};
  const auto set = [&](const std::string& path, const char* name) {
    return setxattr(path.c_str(), name, acl.data(), sizeof(acl), 0) == 0;
  };
  ASSERT_TRUE(WriteFile(path_, AsBytes("old")).ok());
  if (!set(path_, kAccess)) GTEST_SKIP() << "this file system has no ACLs";
  ASSERT_TRUE(WriteFile(path_, AsBytes("new")).ok());
  EXPECT_EQ(getxattr(path_.c_str(), kAccess, nullptr, 0), sizeof(acl));

  ASSERT_EQ(removexattr(path_.c_str(), kAccess), 0);
  ASSERT_TRUE(set(directory_, "system.posix_acl_default"));
  ASSERT_TRUE(WriteFile(path_, AsBytes("newer")).ok());
  EXPECT_EQ(getxattr(path_.c_str(), kAccess, nullptr, 0), -1);
}

TEST_F(FileTest, RefusesToReplaceAWriteProtectedFile) {
  ASSERT_TRUE(WriteFile(path_, AsBytes("old")).ok());
  fs::permissions(path_, fs::perms(0444));
  const Status status = WriteFile(path_, AsBytes("new"));
  EXPECT_EQ(status.code(), StatusCode::kBadInput);
  EXPECT_THAT(status.message(), HasSubstr("write-protected"));
  EXPECT_EQ(*ReadFile(path_), "old");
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
