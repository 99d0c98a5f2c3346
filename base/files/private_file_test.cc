#include "base/files/private_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "base/files/file.h"
#include "base/files/temporary_directory.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class PrivateFileTest : public ::testing::Test {
 protected:
  PrivateFileTest() { EXPECT_TRUE(WritePrivateFile(path_, "first", IfPresent::kKeep).ok()); }

  const TemporaryDirectory directory_ = *TemporaryDirectory::Create();
  const fs::path path_ = directory_.PathOf("new/folder/file");
};

TEST_F(PrivateFileTest, AdmitsOnlyItsOwner) {
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms(0600));
  EXPECT_EQ(fs::status(path_.parent_path()).permissions(), fs::perms(0700));
}

TEST_F(PrivateFileTest, KeepsOrReplaces) {
  ASSERT_TRUE(WritePrivateFile(path_, "second", IfPresent::kKeep).ok());
  EXPECT_EQ(*ReadPrivateFile(path_), "first");
  ASSERT_TRUE(WritePrivateFile(path_, "third", IfPresent::kReplace).ok());
  EXPECT_EQ(*ReadPrivateFile(path_), "third");
  EXPECT_EQ(std::distance(fs::directory_iterator(path_.parent_path()), {}), 1);
}

TEST_F(PrivateFileTest, FollowsNoLink) {
  const std::string link = directory_.PathOf("link");
  fs::create_symlink(path_, link);
  EXPECT_FALSE(ReadPrivateFile(link).ok());
  ASSERT_TRUE(WritePrivateFile(link, "other", IfPresent::kReplace).ok());
  EXPECT_EQ(*ReadFile(path_), "first");
}

TEST_F(PrivateFileTest, RefusesAFileThatOthersMayUse) {
  fs::permissions(path_, fs::perms(0640));
  EXPECT_THAT(ReadPrivateFile(path_).status().message(), HasSubstr("mode 0640"));
}

TEST_F(PrivateFileTest, RefusesAnotherUsersFile) {
  if (chown(path_.c_str(), geteuid() + 1, -1) != 0) GTEST_SKIP() << "only root gives files away";
  EXPECT_THAT(ReadPrivateFile(path_).status().message(), HasSubstr("another user"));
}

}  // namespace
}  // namespace ingot
