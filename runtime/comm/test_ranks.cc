#include "runtime/comm/test_ranks.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <thread>

#include "base/files/file.h"
#include "base/files/temporary_directory.h"

namespace ingot::comm {
namespace {

constexpr unsigned kSecondsAllowed = 45;
constexpr std::chrono::milliseconds kPause(1);

// Ranks exchange files in a folder. The parent process tells them of a loss.
class FolderMembership final : public Membership {
 public:
  FolderMembership(const TemporaryDirectory& folder, const std::atomic<int>& lost, int rank,
                   int size)
      : folder_(folder), lost_(lost), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_size() const override { return size_; }
  int local_rank() const override { return rank_; }
  bool is_on_one_host() const override { return true; }
  std::string coordinator_address() const override { return "127.0.0.1"; }

  Result<std::vector<std::string>> Exchange(std::string_view topic, std::string mine) override {
    const auto path = [&, round = NextRound(topic)](size_t rank) {
      return folder_.PathOf(std::format("{}-{}-{}", topic, round, rank));
    };
    INGOT_RETURN_IF_ERROR(WriteFile(path(rank_), AsBytes(mine)));
    std::vector<std::string> all;
    while (std::ssize(all) < size_) {
      if (Result<std::string> part = ReadFile(path(all.size())); part.ok()) {
        all.push_back(*std::move(part));
        continue;
      }
      INGOT_RETURN_IF_ERROR(Check());
      std::this_thread::sleep_for(kPause);
    }
    return all;
  }

  void SetStep(int64_t step) override {}
  void BeginWait(std::string_view what) override {
    EXPECT_EQ(std::exchange(wait_, what), "") << "waits do not nest";
  }
  void EndWait() override { wait_ = {}; }

  Status Check() override {
    if (lost_ < 0) return {};
    return {StatusCode::kDeadline, std::format("rank {} is lost, in {}", lost_.load(), wait_)};
  }

  Status Diagnose(const Status& symptom) override {
    std::this_thread::sleep_for(500 * kPause);
    return lost_ < 0 ? symptom : Check();
  }

 private:
  int NextRound(std::string_view topic) {
    const std::scoped_lock lock(mutex_);
    return ++rounds_[std::string(topic)];
  }

  const TemporaryDirectory& folder_;
  const std::atomic<int>& lost_;
  int rank_;
  int size_;
  std::string_view wait_;
  std::mutex mutex_;
  std::map<std::string, int> rounds_;
};

}  // namespace

void OnTestRanks(int size, const std::function<void(const std::shared_ptr<Membership>&)>& body) {
  const TemporaryDirectory folder = *TemporaryDirectory::Create();
  void* shared = mmap(nullptr, sizeof(std::atomic<int>), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::atomic<int>& lost = *new (shared) std::atomic<int>(-1);
  std::fflush(nullptr);
  std::map<pid_t, int> ranks;
  for (int rank = 0; rank < size; ++rank) {
    const pid_t child = fork();
    ranks[child] = rank;
    if (child != 0) continue;
    alarm(kSecondsAllowed);
    body(std::make_shared<FolderMembership>(folder, lost, rank, size));
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  for (int ended = 0; ended < size; ++ended) {
    int status = 0;
    const int rank = ranks[wait(&status)];
    if (status != 0 && lost < 0) lost = rank;
    EXPECT_TRUE(status == 0 || status == SIGKILL) << "rank " << rank << " ended with " << status;
  }
  munmap(shared, sizeof(lost));
}

}  // namespace ingot::comm
