// Real children, which are shell commands. The pool's tests cover groups and the parent's death.

#include "base/system/process.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <thread>

namespace ingot {
namespace {

ExitStatus RunShell(const std::string& script, const std::vector<int>& descriptors = {}) {
  const Result<ChildProcess> child = ChildProcess::Spawn({"/bin/sh", "-c", script}, descriptors);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    if (const std::optional<ExitStatus> status = child->Ended()) return *status;
  }
}

TEST(ChildProcessTest, ReportsHowItEnded) {
  EXPECT_EQ(RunShell("exit 7").Describe(), "exited with status 7");
  EXPECT_EQ(RunShell("kill -KILL $$").Describe(), "was killed by SIGKILL");
}

TEST(ChildProcessTest, ReportsHowItEndedEvenIfSigchldWasIgnored) {
  std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(RunShell("exit 7").code, 7);
}

TEST(ChildProcessTest, GetsTheDescriptorsThatItIsGiven) {
  const Result<SocketPair> pair = SocketPair::Create();
  RunShell("echo lost; cat; printf kept >&3", {-1, -1, -1, pair->theirs.get()});
  std::array<char, 16> text{};
  ASSERT_GT(read(pair->ours.get(), text.data(), text.size() - 1), 0);
  EXPECT_STREQ(text.data(), "kept");
}

TEST(ChildProcessTest, IsSeenToBeSuspendedUntilItContinues) {
  const Result<ChildProcess> child =
      ChildProcess::Spawn({"/bin/sh", "-c", "kill -STOP $$; exit $CODE"}, {}, {{"CODE", "5"}});
  while (!child->IsSuspended()) std::this_thread::yield();
  EXPECT_FALSE(child->Ended());
  child->Signal(SIGCONT);
  while (!child->Ended()) std::this_thread::yield();
  EXPECT_FALSE(child->IsSuspended());
  EXPECT_EQ(child->Ended()->code, 5);
}

TEST(ChildProcessTest, NamesAMissingProgram) {
  EXPECT_THAT(ChildProcess::Spawn({"/no/such/program"}, {}).status().message(),
              testing::HasSubstr("/no/such/program"));
}

TEST(InterruptGuardTest, DelaysASignalUntilItIsDestroyed) {
  const auto interrupt = [] {
    std::signal(SIGINT, SIG_DFL);
    const InterruptGuard guard;
    std::raise(SIGINT);
    if (InterruptGuard::Interrupted()) std::cerr << "cleaned up";
  };
  EXPECT_EXIT(interrupt(), testing::KilledBySignal(SIGINT), "cleaned up");
}

TEST(InterruptGuardTest, LeavesAnIgnoredSignalIgnored) {
  std::signal(SIGHUP, SIG_IGN);
  const InterruptGuard guard;
  std::raise(SIGHUP);
  EXPECT_FALSE(InterruptGuard::Interrupted());
}

}  // namespace
}  // namespace ingot
