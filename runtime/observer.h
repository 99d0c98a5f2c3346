// How a profiler learns what a call does, and when.

#ifndef INGOT_RUNTIME_OBSERVER_H_
#define INGOT_RUNTIME_OBSERVER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot {

class Observer {
 public:
  struct Interval {
    std::chrono::steady_clock::time_point begin;
    std::chrono::steady_clock::time_point end;
  };

  virtual ~Observer() = default;

  // After each time that a step runs, on the caller's thread. `values` are those of the
  // expressions. A GPU has finished a kernel by then only if the call has `step_times`.
  virtual void OnStep(size_t position, std::span<const int64_t> values, Interval time) {}

  // After each range of tasks of a kernel that a CPU's threads share. It is called on the thread
  // that ran them, and so on several at once.
  virtual void OnTasks(size_t position, int thread, int64_t tasks, Interval time) {}
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_OBSERVER_H_
