// The doctor's findings, where the test can arrange them.

#include "tools/compiler/doctor_command.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "compiler/pool/scratch_directory.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

using testing::HasSubstr;

TEST(DoctorCommandTest, ReportsWhatACompileWouldUse) {
  const ScratchDirectory directory;
  setenv("INGOT_JOBS", "1", 1);
  setenv("INGOT_MAX_CPU", "x86-64-v2", 1);
  const Json json =
      Json::parse(*RunDoctorCommand({.cache_directory = directory.path(), .json = true}));
  EXPECT_EQ(json["workers"], 1);
  EXPECT_EQ(json["workers_reason"], "set by INGOT_JOBS");
  EXPECT_EQ(json["instruction_sets"][0]["supported"], true);
  EXPECT_EQ(json["instruction_sets"][1]["supported"], false);
  EXPECT_EQ(json["cache"]["writable"], true);
  ASSERT_FALSE(json["libraries"].empty());
  for (const Json& library : json["libraries"]) {
    EXPECT_EQ(library["found"], library["remedy"].get<std::string>().empty()) << library;
  }
}

TEST(DoctorCommandTest, AnUnusableCacheIsAFindingAndABadVariableAnError) {
  const ScratchDirectory directory;
  std::ofstream(directory / "file") << "text";
  const DoctorFlags flags{.cache_directory = directory / "file"};
  setenv("INGOT_JOBS", "many", 1);
  EXPECT_THAT(RunDoctorCommand(flags).status().message(), HasSubstr("INGOT_JOBS"));
  unsetenv("INGOT_JOBS");
  EXPECT_THAT(*RunDoctorCommand(flags), HasSubstr("set INGOT_CACHE_DIR"));
}

}  // namespace
}  // namespace ingot
