// Working without the GIL, in a thread that the interpreter's end may overtake.

#ifndef INGOT_PYTHON_NATIVE_GIL_H_
#define INGOT_PYTHON_NATIVE_GIL_H_

#include <nanobind/nanobind.h>

#include "python/native/thread_exit.h"

namespace ingot::python {

// Before 3.14, Python ends a daemon thread that asks for the GIL too late with pthread_exit. That
// would unwind through this destructor, and abort the process.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { TakeGil(); }

  // Holds the GIL while `body` runs, which must not throw.
  template <typename Body>
  auto WithGil(const Body& body) {
    TakeGil();
    const auto result = body();
    state_ = PyEval_SaveThread();
    return result;
  }

 private:
  void TakeGil() const {
    CallAndSleepOnExit(
        [](void* state) { PyEval_RestoreThread(static_cast<PyThreadState*>(state)); }, state_);
  }

  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_GIL_H_
