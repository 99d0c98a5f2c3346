#include "tools/command/stop_signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <tuple>
#include <utility>

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

// `timeout` and shells signal both a process and its group, and mean it once.
constexpr std::chrono::seconds kEcho(1);

// Beside what users send, these are what a closed terminal, a scheduler and a limit on processor
// time do. Each would otherwise end the process.
constexpr auto kSignals = std::to_array<std::pair<int, std::string_view>>({
    {SIGTERM, "SIGTERM"},
    {SIGINT, "SIGINT"},
    {SIGHUP, "SIGHUP"},
    {SIGQUIT, "SIGQUIT"},
    {SIGUSR1, "SIGUSR1"},
    {SIGUSR2, "SIGUSR2"},
    {SIGALRM, "SIGALRM"},
    {SIGXCPU, "SIGXCPU"},
});

bool IsFromUser(int number) { return number == SIGTERM || number == SIGINT; }

std::atomic<int> received = 0;
std::atomic<Clock::time_point> first_at;

void Handle(int number) {
  Clock::time_point first;
  const Clock::time_point now = Clock::now();
  if (first_at.compare_exchange_strong(first, now)) {
    received = number;
  } else if (IsFromUser(number) && now - first >= kEcho) {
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
  for (const auto& [number, name] : kSignals) {
    struct sigaction inherited{};
    sigaction(number, nullptr, &inherited);
    // `nohup` has its way.
    if (IsFromUser(number) || inherited.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

std::string_view StopSignal() {
  for (const auto& [number, name] : kSignals) {
    if (number == received) return name;
  }
  return {};
}

int StopSignalNumber() { return received; }

Status CheckStopSignal() {
  if (received == 0) return {};
  return {StatusCode::kDeadline, std::format("stopped by {}", StopSignal())};
}

}  // namespace ingot
