#include "runtime/data/parallel.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

namespace ingot::data {
namespace {

Result<std::jthread> TryToStart(std::function<void()> run) {
  try {
    return std::jthread(std::move(run));
  } catch (const std::system_error& error) {
    return Failed("cannot start a thread to read the data: {}", error.what());
  }
}

}  // namespace

Result<std::jthread> StartThread(std::function<void()> run) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  Result<std::jthread> thread = TryToStart(std::move(run));
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

Status ParallelFor(int64_t begin, int64_t end, int threads,
                   const std::function<Status(int, int64_t)>& task) {
  std::atomic<int64_t> next = begin;
  std::atomic<int64_t> first_failed = end;
  std::mutex mutex;
  Status error;
  const auto work = [&](int thread) {
    for (int64_t index = next++; index < first_failed; index = next++) {
      Status status = task(thread, index);
      if (status.ok()) continue;
      const std::lock_guard lock(mutex);
      if (index > first_failed) continue;
      first_failed = index;
      error = std::move(status);
    }
  };
  std::vector<std::jthread> helpers;
  for (int thread = 1; thread < threads && thread < end - begin; ++thread) {
    Result<std::jthread> helper = StartThread([&work, thread] { work(thread); });
    if (helper.ok()) helpers.push_back(*std::move(helper));
  }
  work(0);
  helpers.clear();
  return error;
}

}  // namespace ingot::data
