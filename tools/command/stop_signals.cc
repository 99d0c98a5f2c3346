#include "tools/command/stop_signals.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <tuple>

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

// `timeout` and shells signal both a process and its group, and mean it once.
constexpr std::chrono::seconds kEcho(1);

std::atomic<int> received = 0;
std::atomic<Clock::time_point> first_at;

void Handle(int number) {
  Clock::time_point first;
  const Clock::time_point now = Clock::now();
  if (first_at.compare_exchange_strong(first, now)) {
    received = number;
  } else if (now - first >= kEcho) {
    static constexpr char kMessage[] = "\ningot: error: stopped at once by a second signal\n";
    std::ignore = write(STDERR_FILENO, kMessage, sizeof(kMessage) - 1);
    _exit(static_cast<int>(StatusCode::kDeadline));
  }
}

}  // namespace

void CatchStopSignals() {
  struct sigaction action{};
  action.sa_handler = Handle;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGINT}) sigaction(number, &action, nullptr);
}

std::string_view StopSignal() {
  if (received == 0) return {};
  return received == SIGTERM ? "SIGTERM" : "SIGINT";
}

int StopSignalNumber() { return received; }

Status CheckStopSignal() {
  if (received == 0) return {};
  return {StatusCode::kDeadline, std::format("stopped by {}", StopSignal())};
}

}  // namespace ingot
