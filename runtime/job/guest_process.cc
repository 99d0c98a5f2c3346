#include "runtime/job/guest_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

namespace ingot::job {
namespace {

// A killed process that is stuck in the kernel, as on a dead network file system, is left behind.
constexpr std::chrono::seconds kReapTimeout(5);

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

}  // namespace

Result<GuestProcess> GuestProcess::Spawn(std::vector<std::string> command,
                                         const std::vector<int>& descriptors,
                                         const Variables& variables) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.push_back(std::format("{}={}", name, value));

  // Every source first moves above the targets, so that placing one cannot overwrite another.
  const int count = static_cast<int>(descriptors.size());
  std::vector<FileDescriptor> sources;
  for (const int descriptor : descriptors) {
    if (sources.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, count)).valid()) continue;
    if (errno != EBADF) return Failed("cannot run '{}': {}", command[0], std::strerror(errno));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int target = 0; target < count; ++target) {
    if (sources[target].valid()) {
      posix_spawn_file_actions_adddup2(&actions, sources[target].get(), target);
    } else {
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    }
  }
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  pid_t id = 0;
  const int error = posix_spawn(&id, command[0].c_str(), &actions, &attributes,
                                Pointers(command).data(), Pointers(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Failed("cannot run '{}': {}", command[0], std::strerror(error));
  return GuestProcess(id, getpid());
}

GuestProcess::~GuestProcess() {
  if (id_ == 0 || !IsChild()) return;
  Kill();
  const auto deadline = std::chrono::steady_clock::now() + kReapTimeout;
  while (waitpid(id_, nullptr, WNOHANG) == 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

GuestProcess::State GuestProcess::Probe() const {
  siginfo_t change{};
  if (waitid(P_PID, id_, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0) {
    return {.has_ended = true};
  }
  if (change.si_pid == 0) return {};
  if (change.si_code == CLD_STOPPED || change.si_code == CLD_TRAPPED) return {.is_suspended = true};
  return {.has_ended = true,
          .exit = change.si_code == CLD_EXITED ? ExitStatus{.code = change.si_status}
                                               : ExitStatus{.signal = change.si_status}};
}

bool GuestProcess::IsChild() const {
  if (getpid() != parent_) return false;
  const State state = Probe();
  return !state.has_ended || state.exit;
}

void GuestProcess::Signal(int number) const {
  if (IsChild()) kill(id_, number);
}

void GuestProcess::Kill() const {
  if (!IsChild()) return;
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);  // It may have left its group.
}

}  // namespace ingot::job
