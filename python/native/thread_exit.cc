// Built without exceptions, so that glibc reaches the handler by a jump. The extension has its own
// copy of the unwinder, which cannot take over from glibc's.

#include "python/native/thread_exit.h"

#include <pthread.h>
#include <unistd.h>

namespace ingot::python {
namespace {

void Sleep(void* /*nothing*/) {
  while (true) pause();
}

}  // namespace

void CallAndSleepOnExit(void (*function)(void*), void* argument) {
  pthread_cleanup_push(Sleep, nullptr);
  function(argument);
  pthread_cleanup_pop(/*execute=*/0);
}

}  // namespace ingot::python
