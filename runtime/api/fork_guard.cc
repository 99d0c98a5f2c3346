#include "runtime/api/fork_guard.h"

#include <pthread.h>

namespace ingot::api {
namespace {

// Guards are its readers. Unless it prefers the writer, busy threads hold a fork off for ever.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t lock = kUnlocked;
uint64_t process_generation = 1;

void BeforeFork() { pthread_rwlock_wrlock(&lock); }

void InParent() { pthread_rwlock_unlock(&lock); }

// The threads that wait for the lock do not exist in the child.
void InChild() {
  lock = kUnlocked;
  ++process_generation;
}

[[gnu::constructor]] void WatchForks() { pthread_atfork(BeforeFork, InParent, InChild); }

}  // namespace

uint64_t ForkGuard::generation() const { return process_generation; }

void ForkGuard::Lock() { pthread_rwlock_rdlock(&lock); }

void ForkGuard::Unlock() { pthread_rwlock_unlock(&lock); }

}  // namespace ingot::api
