#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <system_error>

namespace ingot {
namespace {

// More slices balance the threads more finely, at one more call per thread for each doubling.
constexpr int64_t kSlicesPerThread = 16;

}  // namespace

Status ThreadPool::CheckSize(int threads) {
  if (threads < 1 || threads > kMaxThreads) {
    return BadInput("the number of threads must be from 1 to {}, not {}", kMaxThreads, threads);
  }
  return {};
}

Result<std::unique_ptr<ThreadPool>> ThreadPool::Create(int threads) {
  INGOT_RETURN_IF_ERROR(CheckSize(threads));
  std::unique_ptr<ThreadPool> pool(new ThreadPool(threads));
  try {
    for (int thread = 1; thread < threads; ++thread) {
      pool->workers_.emplace_back(&ThreadPool::Serve, pool.get(), thread);
    }
  } catch (const std::system_error& error) {
    return Failed("cannot start {} threads ({}); ask for fewer", threads, error.what());
  }
  return pool;
}

ThreadPool::~ThreadPool() {
  if (getpid() != process_) {
    // In a forked child, libc frees the workers' handles or gives them to new threads. So they are
    // forgotten, and neither joined nor detached.
    for (std::thread& worker : workers_) std::construct_at(&worker);
    return;
  }
  stopping_ = true;
  loops_started_.Add(1);
  loops_started_.WakeAll();
  for (std::thread& worker : workers_) worker.join();
}

// A claim depends on nothing but the share's value, so it is sound even for a thread that read the
// same value during an earlier loop.
ThreadPool::Slices ThreadPool::Share::Claim(bool as_owner) {
  Slices all = unclaimed.load(std::memory_order_relaxed);
  while (all.count() > 0) {
    const int32_t half = std::max(all.count() / 2, 1);
    const int32_t cut = as_owner ? all.begin + half : all.end - half;
    const Slices front{all.begin, cut};
    const Slices back{cut, all.end};
    if (unclaimed.compare_exchange_weak(all, as_owner ? back : front)) {
      return as_owner ? front : back;
    }
  }
  return {};
}

int64_t ThreadPool::Loop::FirstTask(int32_t slice) const {
  // tasks * slice / slices, without overflow.
  return tasks / slices * slice + tasks % slices * slice / slices;
}

void ThreadPool::Run(int64_t tasks, const void* body, Invoker invoke) {
  if (tasks <= 0) return;
  const auto slices = static_cast<int32_t>(std::min(tasks, size() * kSlicesPerThread));
  loop_ = {body, invoke, tasks, slices};
  slices_unfinished_.Add(slices);
  // Rounding up gives the odd slices to the caller, who starts first.
  const auto first_slice = [&](int thread) { return (thread * slices + size() - 1) / size(); };
  for (int thread = 0; thread < size(); ++thread) {
    shares_[thread].unclaimed.store({first_slice(thread), first_slice(thread + 1)},
                                    std::memory_order_release);
  }
  loops_started_.Add(1);
  loops_started_.WakeAll();

  Work(0);
  uint32_t unfinished = slices_unfinished_.Load();
  while (unfinished != 0) unfinished = slices_unfinished_.AwaitChange(unfinished);
}

void ThreadPool::Serve(int thread) {
  uint32_t seen = 0;
  while (!stopping_) {
    seen = loops_started_.AwaitChange(seen);
    Work(thread);
  }
}

void ThreadPool::Work(int thread) {
  for (int distance = 0; distance < size(); ++distance) {
    Share& share = shares_[(thread + distance) % size()];
    int32_t finished = 0;
    for (Slices claim; (claim = share.Claim(/*as_owner=*/distance == 0)).count() > 0;) {
      loop_.invoke(loop_.body, thread, loop_.FirstTask(claim.begin), loop_.FirstTask(claim.end));
      finished += claim.count();
    }
    if (finished > 0 && slices_unfinished_.Add(-finished) == 0) {
      slices_unfinished_.WakeAll();
      return;
    }
  }
}

}  // namespace ingot
