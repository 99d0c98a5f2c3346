#ifndef INGOT_PYTHON_NATIVE_THREAD_EXIT_H_
#define INGOT_PYTHON_NATIVE_THREAD_EXIT_H_

namespace ingot::python {

// If `function` calls pthread_exit, the thread sleeps until the process ends, and none of the
// caller's frames is unwound.
void CallAndSleepOnExit(void (*function)(void*), void* argument);

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_THREAD_EXIT_H_
