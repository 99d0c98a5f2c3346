// Child processes that cannot outlive or block their parent, and the signals that ask it to stop.

#ifndef INGOT_BASE_SYSTEM_PROCESS_H_
#define INGOT_BASE_SYSTEM_PROCESS_H_

#include <sys/types.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"

namespace ingot {

// The two ends of a local byte stream. Neither reaches a child unless it is passed to Spawn.
struct SocketPair {
  static Result<SocketPair> Create();

  FileDescriptor ours;
  FileDescriptor theirs;
};

// How a process ended.
struct ExitStatus {
  int code = 0;
  int signal = 0;  // Zero if it exited by itself, with `code`.

  // "exited with status 1", "was killed by SIGSEGV".
  std::string Describe() const;
};

// The whole environment of a process.
using Variables = std::map<std::string, std::string>;
Variables OwnVariables();

// Replaces this process, with all its threads, by the program at the path `command[0]`. Returns
// only if that fails.
Status Execute(const std::vector<std::string>& command, const Variables& variables);

// A child that leads a process group of its own. The whole group dies with this object.
//
// The kernel also kills the child, running or suspended, when the *thread* that spawned it ends,
// however that happens. So spawn from a thread that lives as long as the child is needed.
class ChildProcess {
 public:
  // Starts the program at the path `command[0]`. The child's descriptor i is a copy of
  // `descriptors[i]`, or /dev/null where that is negative. Never waits for the child: one that
  // cannot load its program exits with status 127.
  static Result<ChildProcess> Spawn(const std::vector<std::string>& command,
                                    std::vector<int> descriptors,
                                    const Variables& variables = OwnVariables());

  ChildProcess(ChildProcess&& other) noexcept : id_(std::exchange(other.id_, 0)) {}
  ChildProcess& operator=(ChildProcess&&) = delete;
  ~ChildProcess();

  pid_t id() const { return id_; }

  // How the child ended; absent while it runs or is suspended.
  std::optional<ExitStatus> Ended() const;

  bool IsSuspended() const;

  // To the child alone.
  void Signal(int number) const;

  // Sends SIGKILL to the child and its group, and returns at once.
  void Kill() const;

  // The child's resident bytes, without the program and library pages that it shares with others.
  // Until it has loaded its program, these are the parent's.
  uint64_t PrivateMemory() const;

 private:
  explicit ChildProcess(pid_t id) : id_(id) {}

  pid_t id_;
};

// Holds back SIGINT, SIGTERM and SIGHUP while it lives, so that its owner can clean up. Its
// destructor then delivers the signal to whatever would have had it. Guards do not nest.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  static bool Interrupted();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace ingot

#endif  // INGOT_BASE_SYSTEM_PROCESS_H_
