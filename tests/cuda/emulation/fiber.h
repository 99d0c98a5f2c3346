// A function that runs on a stack of its own, and can be suspended.

#ifndef INGOT_TESTS_CUDA_EMULATION_FIBER_H_
#define INGOT_TESTS_CUDA_EMULATION_FIBER_H_

#include <cstddef>

namespace ingot::emulation {

class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Forgets whatever ran before. `function` must end by suspending, not by returning.
  void Start(void (*function)());
  // Runs the fiber until it suspends.
  void Resume();
  void Suspend();

 private:
  std::byte* stack_;
  void* own_ = nullptr;  // The stack pointers of the two sides, while each waits.
  void* resumer_ = nullptr;
};

}  // namespace ingot::emulation

#endif  // INGOT_TESTS_CUDA_EMULATION_FIBER_H_
