// Work without the GIL that Python can still stop, as with Ctrl-C.

#ifndef INGOT_PYTHON_NATIVE_INTERRUPTIBLE_H_
#define INGOT_PYTHON_NATIVE_INTERRUPTIBLE_H_

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ingot.hpp"
#include "python/native/gil.h"

namespace ingot::python {

// Releases the GIL while it lives.
class Interruptible {
 public:
  // Runs the handlers of any signals. If it returns true, an exception is set.
  bool ShouldStop() {
    if (has_raised_) return true;
    // Only the main thread runs handlers, so the others need not wait for the GIL.
    if (syscall(SYS_gettid) != getpid()) return false;
    has_raised_ = released_.WithGil([] { return PyErr_CheckSignals() != 0; });
    return has_raised_;
  }

  // Ranks may finish a call before they hear that it is to stop. The exception is still due.
  void ThrowIfRaised() const {
    if (has_raised_) throw Error(INGOT_DEADLINE, "the call was interrupted");
  }

  // Calls a function of Python's. If that raises an exception, the work stops at its next check.
  void Notify(nanobind::handle function, const char* text) {
    has_raised_ = has_raised_ || released_.WithGil([&] {
      return !nanobind::steal(PyObject_CallFunction(function.ptr(), "s", text)).is_valid();
    });
  }

  // An ingot_interrupt_callback.
  static int Callback(void* self) {
    return static_cast<Interruptible*>(self)->ShouldStop() ? 1 : 0;
  }

 private:
  bool has_raised_ = false;
  WithoutGil released_;
};

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_INTERRUPTIBLE_H_
