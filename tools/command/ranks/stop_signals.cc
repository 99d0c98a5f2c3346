#include "tools/command/ranks/stop_signals.h"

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

// These and the real-time signals are all that would end the process, except for those of a crash.
constexpr auto kSignals = std::to_array<std::pair<int, std::string_view>>({
    {SIGTERM, "SIGTERM"},
    {SIGINT, "SIGINT"},
    {SIGHUP, "SIGHUP"},
    {SIGQUIT, "SIGQUIT"},
    {SIGUSR1, "SIGUSR1"},
    {SIGUSR2, "SIGUSR2"},
    {SIGALRM, "SIGALRM"},
    {SIGXCPU, "SIGXCPU"},
    {SIGPWR, "SIGPWR"},
    {SIGIO, "SIGIO"},
    {SIGVTALRM, "SIGVTALRM"},
    {SIGPROF, "SIGPROF"},
    {SIGSTKFLT, "SIGSTKFLT"},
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

void Catch(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  // `nohup` and a profiler have their way.
  if (!IsFromUser(number) && action.sa_handler != SIG_DFL) return;
  action = {};
  action.sa_handler = Handle;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

void CatchStopSignals() {
  for (const auto& [number, name] : kSignals) Catch(number);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) Catch(number);
}

std::string_view StopSignal() {
  const int stop = received;
  for (const auto& [number, name] : kSignals) {
    if (number == stop) return name;
  }
  return stop != 0 ? "a real-time signal" : "";
}

int StopSignalNumber() { return received; }

Status CheckStopSignal() {
  if (received == 0) return {};
  return {StatusCode::kDeadline, std::format("stopped by {}", StopSignal())};
}

}  // namespace ingot
