#include "runtime/comm/waiting.h"

#include <algorithm>
#include <thread>

namespace ingot::comm {
namespace {

using std::chrono::microseconds;

// A poll that takes this long has moved data, and the next will probably move more.
constexpr microseconds kBusyPoll(20);

constexpr microseconds kYielding(5000);
constexpr microseconds kLongestSleep(1000);

// Sleeping makes a wait longer by at most one part in so many.
constexpr int kSleepDivisor = 32;

}  // namespace

void Backoff::Pause() {
  const Clock::time_point now = Clock::now();
  if (now - poll_start_ > kBusyPoll) idle_since_ = now;
  const Clock::duration idle = now - idle_since_;
  if (idle < kYielding) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::min<Clock::duration>(idle / kSleepDivisor, kLongestSleep));
  }
  poll_start_ = Clock::now();
}

}  // namespace ingot::comm
