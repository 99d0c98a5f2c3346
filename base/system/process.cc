// fork and exec, since posix_spawn cannot ask for a signal at the parent's death.

#include "base/system/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <format>
#include <fstream>
#include <span>
#include <string_view>
#include <thread>
#include <tuple>

namespace ingot {
namespace {

// The shell's status for a command that could not be run.
constexpr int kCannotRun = 127;

// A killed process ends within milliseconds unless it is stuck in the kernel, as on a dead network
// file system. Such a one is left behind rather than waited for.
constexpr std::chrono::seconds kReapPatience(5);

std::atomic<int> held_signal = 0;

std::string SignalName(int signal) {
  constexpr auto kNames = std::to_array<std::pair<int, const char*>>({
      {SIGABRT, "SIGABRT"},
      {SIGBUS, "SIGBUS"},
      {SIGFPE, "SIGFPE"},
      {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},
      {SIGINT, "SIGINT"},
      {SIGKILL, "SIGKILL"},
      {SIGSEGV, "SIGSEGV"},
      {SIGTERM, "SIGTERM"},
  });
  for (const auto& [number, name] : kNames) {
    if (number == signal) return name;
  }
  return std::format("signal {} ({})", signal, strsignal(signal));
}

// The arguments and environment of a program, as the kernel takes them.
class Invocation {
 public:
  Invocation(const std::vector<std::string>& command, const Variables& variables) {
    for (const std::string& word : command) arguments_.push_back(const_cast<char*>(word.c_str()));
    arguments_.push_back(nullptr);

    for (const auto& [name, value] : variables) entries_.push_back(name + '=' + value);
    for (std::string& entry : entries_) environment_.push_back(entry.data());
    environment_.push_back(nullptr);
  }

  // System calls only.
  void Execute() const {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    execve(arguments_[0], arguments_.data(), environment_.data());
  }

 private:
  std::vector<std::string> entries_;
  std::vector<char*> arguments_;
  std::vector<char*> environment_;
};

// Runs between fork and exec, where another thread may have held any lock: system calls only.
[[noreturn]] void BecomeChild(pid_t parent, const Invocation& invocation,
                              std::span<int> descriptors) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kCannotRun);  // The parent died before the request was made.

  // Every source first moves above the targets, so that placing one cannot overwrite another.
  const int count = static_cast<int>(descriptors.size());
  for (int& source : descriptors) {
    if (source < 0) source = open("/dev/null", O_RDWR | O_CLOEXEC);
    source = fcntl(source, F_DUPFD_CLOEXEC, count);
  }
  for (int target = 0; target < count; ++target) dup2(descriptors[target], target);

  invocation.Execute();
  constexpr std::string_view kComplaint = "the program could not be executed\n";
  std::ignore = write(STDERR_FILENO, kComplaint.data(), kComplaint.size());
  _exit(kCannotRun);
}

// An ignored SIGCHLD is inherited from whatever started this process, and discards exit statuses.
void KeepExitStatuses() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  if (action.sa_handler == SIG_IGN) std::signal(SIGCHLD, SIG_DFL);
}

}  // namespace

Result<SocketPair> SocketPair::Create() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return Failed("cannot create a socket pair: {}", std::strerror(errno));
  }
  return SocketPair{.ours = FileDescriptor(ends[0]), .theirs = FileDescriptor(ends[1])};
}

std::string ExitStatus::Describe() const {
  return signal != 0 ? "was killed by " + SignalName(signal)
                     : std::format("exited with status {}", code);
}

Variables OwnVariables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const char* const separator = std::strchr(*entry, '=');
    if (separator != nullptr)
      variables.emplace(std::string(*entry, separator - *entry), separator + 1);
  }
  return variables;
}

Status Execute(const std::vector<std::string>& command, const Variables& variables) {
  Invocation(command, variables).Execute();
  return Failed("cannot run {}: {}", command.front(), std::strerror(errno));
}

Result<ChildProcess> ChildProcess::Spawn(const std::vector<std::string>& command,
                                         std::vector<int> descriptors, const Variables& variables) {
  const std::string& program = command.front();
  if (access(program.c_str(), X_OK) != 0) {
    return Failed("cannot run {}: {}", program, std::strerror(errno));
  }
  const Invocation invocation(command, variables);

  KeepExitStatuses();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return Failed("cannot start a process for {}: {}", program, std::strerror(errno));
  if (child == 0) BecomeChild(parent, invocation, descriptors);
  setpgid(child, child);  // Both sides do this, so the group exists whichever runs first.
  return ChildProcess(child);
}

ChildProcess::~ChildProcess() {
  if (id_ == 0) return;
  Kill();
  const auto give_up = std::chrono::steady_clock::now() + kReapPatience;
  while (waitpid(id_, nullptr, WNOHANG) == 0 && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

std::optional<ExitStatus> ChildProcess::Ended() const {
  // The child stays unreaped until the destructor, so its id cannot pass to a stranger that Kill
  // would then hit.
  siginfo_t ending{};
  waitid(P_PID, id_, &ending, WEXITED | WNOHANG | WNOWAIT);
  if (ending.si_pid == 0) return std::nullopt;
  return ending.si_code == CLD_EXITED ? ExitStatus{.code = ending.si_status}
                                      : ExitStatus{.signal = ending.si_status};
}

bool ChildProcess::IsSuspended() const {
  siginfo_t change{};
  waitid(P_PID, id_, &change, WSTOPPED | WNOHANG | WNOWAIT);
  return change.si_pid != 0;
}

void ChildProcess::Signal(int number) const { kill(id_, number); }

void ChildProcess::Kill() const {
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);  // It may have left its group.
}

uint64_t ChildProcess::PrivateMemory() const {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  uint64_t shared_pages = 0;
  std::ifstream(std::format("/proc/{}/statm", id_)) >> mapped_pages >> resident_pages >>
      shared_pages;
  return (resident_pages - shared_pages) * sysconf(_SC_PAGESIZE);
}

InterruptGuard::InterruptGuard() {
  struct sigaction hold{};
  hold.sa_handler = [](int signal) { held_signal = signal; };
  hold.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous_[i]);
    // A signal that is ignored, as under nohup, stays so.
    if (previous_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &hold, nullptr);
  }
}

InterruptGuard::~InterruptGuard() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  if (const int signal = held_signal.exchange(0)) std::raise(signal);
}

bool InterruptGuard::Interrupted() { return held_signal != 0; }

}  // namespace ingot
