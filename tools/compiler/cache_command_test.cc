// From a command line to its output, on a real cache.

#include "tools/compiler/cache_command.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/pool/cache.h"
#include "compiler/pool/scratch_directory.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

std::string Output(const std::string& command_line) {
  CLI::App app;
  CacheFlags flags;
  AddCacheCommand(app, flags);
  app.parse(command_line);
  const Result<std::string> text = RunCacheCommand(flags);
  return text.ok() ? *text : text.status().message();
}

TEST(CacheCommandTest, InfoCountsWhatClearRemoves) {
  const ScratchDirectory directory;
  ASSERT_TRUE(Cache({.directory = directory.path()}, "").Store("request", "result").ok());
  const std::string where = " --cache-dir " + directory.path();
  EXPECT_EQ(Json::parse(Output("cache info --json" + where))["entries"], 1);
  EXPECT_THAT(Output("cache clear" + where), testing::StartsWith("removed 1 kernel ("));
  EXPECT_THAT(Output("cache info" + where), testing::ContainsRegex("kernels +0"));
}

TEST(CacheCommandTest, NeedsAKnownAction) {
  EXPECT_THROW(Output("cache"), CLI::ParseError);
  EXPECT_THROW(Output("cache purge"), CLI::ParseError);
}

}  // namespace
}  // namespace ingot
