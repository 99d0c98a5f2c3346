// The pool with real processes and real signals. scripted_worker.cc defines the jobs' language.
// Tests wait for events, not for time, except where a deadline is what they test.

#include "compiler/pool/pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <format>
#include <fstream>
#include <iterator>
#include <thread>

#include "base/files/file.h"
#include "compiler/pool/scratch_directory.h"

namespace ingot {
namespace {

using enum JobFailure::Cause;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

// Long enough for a healthy job on a loaded machine, since those must meet it too.
constexpr Seconds kShortDeadline(1.5);

Job Script(std::initializer_list<std::string> steps, double cost = 0) {
  Job job{.label = "the label", .cost = cost};
  for (const std::string& step : steps) job.request += step + "\n";
  return job;
}

std::string Raise(int signal) { return std::format("raise {}", signal); }

std::vector<Job> HealthyJobs(int count) {
  std::vector<Job> jobs(count);
  for (int i = 0; i < count; ++i) jobs[i] = Script({std::format("number {}", i)});
  return jobs;
}

bool Eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 10'000; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

// The kernel's letter for a process: T is suspended, Z is dead and X is gone.
char StateOf(pid_t process) {
  const Result<std::string> status = ReadFile(std::format("/proc/{}/stat", process));
  return status.ok() && !status->empty() ? (*status)[status->rfind(')') + 2] : 'X';
}

bool Dies(pid_t process) {
  return Eventually([&] { return StateOf(process) == 'Z' || StateOf(process) == 'X'; });
}

int WaitFor(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

class PoolTest : public testing::Test {
 protected:
  // Runs a batch on the test's pool, which the first call makes from `options_`.
  std::vector<JobOutcome> Run(const std::vector<Job>& jobs) {
    if (!pool_) pool_ = std::make_unique<Pool>(options_);
    Result<std::vector<JobOutcome>> outcomes = pool_->Run(jobs);
    EXPECT_TRUE(outcomes.ok()) << outcomes.status().message();
    return outcomes.ok() ? *std::move(outcomes) : std::vector<JobOutcome>(jobs.size());
  }

  bool GivesRightResults(const std::vector<Job>& jobs) {
    return std::ranges::equal(Run(jobs), jobs, {}, &JobOutcome::result, &Job::request);
  }

  JobFailure FailureOf(const Job& job) { return Run({job})[0].failure.value_or(JobFailure()); }

  // Runs a batch in a process of its own, which exits 0 if the results are right.
  pid_t StartParent(const std::vector<Job>& jobs) {
    const pid_t parent = fork();
    if (parent != 0) return parent;
    std::signal(SIGINT, SIG_DFL);
    _exit(GivesRightResults(jobs) ? 0 : 1);
  }

  // The processes that have signed, or been forked into, the test's register.
  std::vector<pid_t> Signers() const {
    std::ifstream file(register_);
    return {std::istream_iterator<pid_t>(file), {}};
  }

  void UseCache() { options_.cache = CacheOptions{.directory = cache_.path()}; }

  const ScratchDirectory files_;
  const ScratchDirectory cache_;
  const std::string register_ = files_ / "register";
  const std::string sign_ = "sign " + register_;
  std::vector<std::string> warnings_;
  PoolOptions options_{.worker_command = {"compiler/pool/scripted_worker"},
                       .workers = 2,
                       .warn = [this](std::string_view text) { warnings_.emplace_back(text); }};
  std::unique_ptr<Pool> pool_;
};

TEST_F(PoolTest, WorkersStartWhenNeededServeManyBatchesAndEndWithThePool) {
  EXPECT_TRUE(GivesRightResults({}));
  EXPECT_EQ(pool_->statistics().workers_started, 0);
  EXPECT_TRUE(GivesRightResults({Script({sign_})}));
  EXPECT_EQ(pool_->statistics().workers_started, 1);
  EXPECT_TRUE(GivesRightResults(HealthyJobs(100)));
  EXPECT_EQ(pool_->statistics().workers_started, 2);
  EXPECT_EQ(pool_->statistics().jobs_run, 101);
  pool_.reset();
  EXPECT_EQ(StateOf(Signers().at(0)), 'X');
}

TEST_F(PoolTest, JobsRunAtTheSameTime) {
  EXPECT_TRUE(GivesRightResults({Script({"await " + register_}), Script({sign_})}));
}

TEST_F(PoolTest, TheCostliestJobGoesFirst) {
  options_.workers = 1;
  const std::vector<JobOutcome> outcomes =
      Run({Script({"succeed-if " + register_, "fail too early"}, 1), Script({sign_}, 2)});
  EXPECT_TRUE(outcomes[0].ok());
}

TEST_F(PoolTest, MessagesMayBeEmptyOrLargerThanASocketHolds) {
  EXPECT_TRUE(GivesRightResults({Script({}), Script({"data " + std::string(8 << 20, '\0')})}));
  EXPECT_THAT(warnings_, SizeIs(0));
}

TEST_F(PoolTest, AHandlersErrorIsFinalAndKeepsTheWorker) {
  Run({Script({"print from an earlier job"})});
  EXPECT_EQ(FailureOf(Script({"print context", "fail no such instruction"})).Describe(),
            "no such instruction; the worker's last output:\n    context");
  EXPECT_TRUE(GivesRightResults(HealthyJobs(1)));
  EXPECT_EQ(pool_->statistics().retries, 0);
  EXPECT_EQ(pool_->statistics().workers_started, 1);
}

TEST_F(PoolTest, ACrashIsRetriedOnFreshWorkersAndThenNamed) {
  Run(HealthyJobs(2));
  const JobFailure failure = FailureOf(Script({sign_, "print last words", Raise(SIGSEGV)}));
  EXPECT_EQ(failure.cause, kSignal);
  EXPECT_EQ(failure.detail, "the worker was killed by SIGSEGV");
  EXPECT_EQ(failure.last_output, "last words\n");
  EXPECT_THAT(Signers(), SizeIs(3));
  EXPECT_EQ(pool_->statistics().retries, 2);
  EXPECT_EQ(pool_->statistics().workers_started, 4);
}

TEST_F(PoolTest, AJobWhoseWorkerIsKilledOnceSucceeds) {
  const JobOutcome outcome = Run({Script({"succeed-if " + register_, sign_, Raise(SIGKILL)})})[0];
  EXPECT_TRUE(outcome.ok());
  EXPECT_EQ(outcome.attempts, 2);
  EXPECT_THAT(warnings_, testing::Contains(testing::StartsWith("the label: ")));
}

TEST_F(PoolTest, AWorkerThatDiesIdleCostsNoAttempt) {
  Run({Script({sign_})});
  kill(Signers().at(0), SIGKILL);
  ASSERT_TRUE(Dies(Signers()[0]));
  EXPECT_EQ(Run(HealthyJobs(1))[0].attempts, 1);
}

TEST_F(PoolTest, ADeathIsSeenThoughAChildHoldsThePipeOpen) {
  options_.limits.deadline = std::chrono::hours(1);
  EXPECT_EQ(FailureOf(Script({"fork " + register_, "exit 9"})).detail,
            "the worker exited with status 9");
  EXPECT_THAT(Signers(), testing::AllOf(SizeIs(3), testing::Each(testing::Truly(Dies))));
}

TEST_F(PoolTest, TheDeadlineKillsWholeGroupsAndSparesJobsThatWereQueued) {
  options_.workers = 3;
  options_.attempts = 1;
  options_.limits.deadline = kShortDeadline;
  const std::vector<JobOutcome> outcomes =
      Run({Script({sign_, "fork " + register_, "hang"}, 1), Script({sign_, Raise(SIGSTOP)}, 1),
           Script({sign_, "babble on and on"}, 1), Script({"queued"})});
  for (const JobOutcome& outcome : std::span(outcomes).first(3)) {
    EXPECT_EQ(outcome.failure.value_or(JobFailure()).cause, kDeadline);
    EXPECT_GE(outcome.time, kShortDeadline);
  }
  EXPECT_TRUE(outcomes[3].ok());
  EXPECT_THAT(Signers(), testing::AllOf(SizeIs(4), testing::Each(testing::Truly(Dies))));
}

TEST_F(PoolTest, ASuspendedWorkerCannotBlockTheSendingOfALargeRequest) {
  options_.limits.deadline = kShortDeadline;
  Run({Script({sign_})});
  kill(Signers().at(0), SIGSTOP);
  EXPECT_TRUE(GivesRightResults({Script({"data " + std::string(1 << 20, 'x')})}));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("deadline of 1.5s")));
}

TEST_F(PoolTest, AJobThatMissesTheDeadlineTwiceIsGivenUp) {
  options_.limits.deadline = std::chrono::milliseconds(20);
  EXPECT_EQ(Run({Script({"hang"})})[0].attempts, 2);
}

TEST_F(PoolTest, AKillForMemoryIsRetriedWithFewerWorkers) {
  options_.workers = 4;
  options_.limits.memory = 16 << 20;
  const std::string gate = files_ / "gate";
  std::vector<Job> jobs(3, Script({"await " + gate}));
  jobs.push_back(Script({"succeed-if " + register_, sign_, "allocate 32000000", "hang"}));
  options_.warn = [&](std::string_view /*message*/) { std::ofstream{gate}; };
  EXPECT_TRUE(GivesRightResults(jobs));
  EXPECT_EQ(pool_->worker_limit(), 2);
  EXPECT_GT(pool_->statistics().peak_memory, options_.limits.memory);

  const JobFailure failure = FailureOf(Script({"allocate 32000000", "hang"}));
  EXPECT_EQ(failure.cause, kMemory);
  EXPECT_THAT(failure.detail, HasSubstr("cap of 16M"));
  EXPECT_EQ(pool_->worker_limit(), 1);
}

TEST_F(PoolTest, AMissingWorkerProgramIsNamed) {
  options_.worker_command = {files_ / "absent"};
  EXPECT_THAT(Pool(options_).Run(HealthyJobs(1)).status().message(), HasSubstr(files_ / "absent"));
}

TEST_F(PoolTest, AWorkerThatFailsToStartShowsWhy) {
  options_.worker_command = {"/bin/sh", "-c", "echo no libLLVM >&2; exit 127"};
  EXPECT_EQ(FailureOf(Script({})).last_output, "no libLLVM\n");
}

TEST_F(PoolTest, CtrlCStopsEveryGroupAndThenTheParent) {
  const pid_t parent =
      StartParent({Script({sign_, "fork " + register_, "hang"}), Script({sign_, "hang"})});
  EXPECT_TRUE(Eventually([&] { return Signers().size() == 3; }));
  kill(parent, SIGINT);
  EXPECT_TRUE(testing::KilledBySignal(SIGINT)(WaitFor(parent)));
  EXPECT_THAT(Signers(), testing::Each(testing::Truly(Dies)));
}

TEST_F(PoolTest, SigkillLeavesNoWorkerAndTheNextRunResumesFromTheCache) {
  UseCache();
  const std::string second_run = "succeed-if " + (files_ / "second run");
  const std::vector<Job> jobs = {Script({"quick"}, 1), Script({second_run, sign_, "hang"}, 1),
                                 Script({second_run, sign_, Raise(SIGSTOP)})};
  const pid_t parent = StartParent(jobs);
  EXPECT_TRUE(Eventually(
      [&] { return Signers().size() == 2 && std::ranges::count(Signers(), 'T', StateOf) == 1; }));
  kill(parent, SIGKILL);
  WaitFor(parent);
  EXPECT_THAT(Signers(), testing::Each(testing::Truly(Dies)));

  std::ofstream(files_ / "second run").close();
  EXPECT_TRUE(GivesRightResults(jobs));
  EXPECT_EQ(pool_->statistics().cache_hits, 1);
}

TEST_F(PoolTest, TwoParentsShareAnEmptyCacheAndAThirdNeedsNoWorker) {
  UseCache();
  options_.warn = [](std::string_view /*message*/) { _exit(2); };
  const std::vector<Job> jobs = HealthyJobs(200);
  for (const pid_t parent : {StartParent(jobs), StartParent(jobs)}) EXPECT_EQ(WaitFor(parent), 0);
  EXPECT_TRUE(GivesRightResults(jobs));
  EXPECT_EQ(pool_->statistics().cache_hits, 200);
  EXPECT_EQ(pool_->statistics().workers_started, 0);
}

TEST_F(PoolTest, AnEntryCutInHalfIsMadeAgain) {
  UseCache();
  Run(HealthyJobs(3));
  const auto entry = *std::filesystem::directory_iterator(cache_.path());
  std::filesystem::resize_file(entry, entry.file_size() / 2);
  EXPECT_TRUE(GivesRightResults(HealthyJobs(3)));
  EXPECT_EQ(pool_->statistics().cache_hits, 2);
}

TEST_F(PoolTest, FailuresAreNotCached) {
  UseCache();
  Run({Script({"fail always"})});
  EXPECT_EQ(MeasureCache(cache_.path())->entries, 0);
}

TEST_F(PoolTest, AReadOnlyCacheIsStillReadAndWarnsOnce) {
  UseCache();
  Run(HealthyJobs(2));
  cache_.MakeReadOnly();
  EXPECT_TRUE(GivesRightResults(HealthyJobs(5)));
  EXPECT_EQ(pool_->statistics().cache_hits, 2);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr(cache_.path())));
}

}  // namespace
}  // namespace ingot
