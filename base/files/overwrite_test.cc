#include "base/files/overwrite.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "base/files/file.h"
#include "base/files/temporary_directory.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class OverwriteTest : public ::testing::Test {
 protected:
  OverwriteTest() {
    fs::create_directory(At("folder"));
    EXPECT_TRUE(WriteFile(At("folder/model"), AsBytes("weights")).ok());
  }

  std::string At(std::string_view name) const { return directory_.PathOf(name); }

  const TemporaryDirectory directory_ = *TemporaryDirectory::Create();
};

TEST_F(OverwriteTest, RefusesAnInputByAnyOfItsNames) {
  fs::create_symlink("folder/model", At("soft"));
  fs::create_hard_link(At("folder/model"), At("hard"));
  for (const char* name : {"folder/model", "folder/../folder/./model", "soft", "hard"}) {
    const Status status =
        RefuseOverwriting({{"the model", At("folder/model")}}, {{"-o", At(name)}});
    EXPECT_EQ(status.code(), StatusCode::kBadInput) << name;
    EXPECT_THAT(status.message(), HasSubstr("would destroy the model"));
  }
}

TEST_F(OverwriteTest, AnInputFolderMayGainFilesButLoseNone) {
  const std::vector<NamedPath> inputs = {{"--weights", At("folder/")}};
  EXPECT_FALSE(RefuseOverwriting(inputs, {{"-o", At("folder/model")}}).ok());
  EXPECT_TRUE(RefuseOverwriting(inputs, {{"-o", At("folder/new")}}).ok());
}

TEST_F(OverwriteTest, RefusesTwoOutputsThatWillBeOneFile) {
  fs::create_symlink("folder/new", At("dangling"));
  fs::create_directory_symlink("folder", At("alias"));
  for (const char* name : {"folder/new", "alias/new", "dangling"}) {
    EXPECT_THAT(
        RefuseOverwriting({}, {{"--save", At("folder/new")}, {"--log", At(name)}}).message(),
        HasSubstr("are the same file"));
  }
}

TEST_F(OverwriteTest, AllowsDevicesAndFlagsThatAreNotGiven) {
  const std::vector<NamedPath> paths = {
      {"-a", "/dev/null"}, {"-b", "/dev/null"}, {"-c", std::nullopt}, {"-d", std::nullopt}};
  EXPECT_TRUE(RefuseOverwriting(paths, paths).ok());
}

}  // namespace
}  // namespace ingot
