// Threads for running one short parallel loop after another.
//
// A loop's tasks are cut into slices, and each thread owns a contiguous share of them. The shares
// lie the same way in every loop, so a thread tends to read what it wrote in the loop before. A
// thread claims half of what is left of its share at a time, from the front, which gives a few long
// calls and a fine grain at the end. It then steals from the back of the others' shares.
//
// A loop ends when its slices are done, not when every thread has looked at it, so a thread that is
// asleep or has no processor delays nobody.

#ifndef INGOT_RUNTIME_CPU_THREAD_POOL_H_
#define INGOT_RUNTIME_CPU_THREAD_POOL_H_

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "base/status.h"
#include "runtime/cpu/shared_word.h"

namespace ingot {

class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  // Refuses a number of threads that no pool can have.
  static Status CheckSize(int threads);

  // The caller of Run is thread 0, so this starts one thread fewer than `threads`.
  static Result<std::unique_ptr<ThreadPool>> Create(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  // Calls `body(thread, begin, end)` on ranges that cover [0, tasks) exactly once, and returns when
  // all have returned. One caller at a time.
  template <typename Body>
  void Run(int64_t tasks, const Body& body) {
    Run(tasks, &body, [](const void* erased, int thread, int64_t begin, int64_t end) {
      (*static_cast<const Body*>(erased))(thread, begin, end);
    });
  }

 private:
  using Invoker = void (*)(const void* body, int thread, int64_t begin, int64_t end);

  struct alignas(8) Slices {
    int32_t begin;
    int32_t end;
    int32_t count() const { return end - begin; }
  };

  struct alignas(kFalseSharingBytes) Share {
    std::atomic<Slices> unclaimed;
    Slices Claim(bool as_owner);
  };

  // A thread reads this only while it holds a claim, which keeps the next loop from starting.
  struct alignas(kFalseSharingBytes) Loop {
    const void* body = nullptr;
    Invoker invoke = nullptr;
    int64_t tasks = 0;
    int32_t slices = 0;
    int64_t FirstTask(int32_t slice) const;
  };

  explicit ThreadPool(int threads) : shares_(threads) {}

  void Run(int64_t tasks, const void* body, Invoker invoke);
  void Serve(int thread);
  void Work(int thread);

  Loop loop_;
  SharedWord loops_started_;
  SharedWord slices_unfinished_;
  std::vector<Share> shares_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
  pid_t process_ = getpid();  // The one that has the workers.
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CPU_THREAD_POOL_H_
