// A child of a process that belongs to someone else's program.
//
// Unlike ChildProcess it does not fork that program, leaves its handling of SIGCHLD alone, and
// outlives the thread that starts it. In return the child must itself notice its parent's death.

#ifndef INGOT_RUNTIME_JOB_GUEST_PROCESS_H_
#define INGOT_RUNTIME_JOB_GUEST_PROCESS_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/system/process.h"

namespace ingot::job {

// It leads a process group of its own, so a terminal's Ctrl-C reaches only the parent. The whole
// group dies with this object, unless that is a copy in a forked process.
class GuestProcess {
 public:
  // As ChildProcess::Spawn.
  static Result<GuestProcess> Spawn(std::vector<std::string> command,
                                    const std::vector<int>& descriptors,
                                    const Variables& variables);

  GuestProcess(GuestProcess&& other) noexcept
      : id_(std::exchange(other.id_, 0)), parent_(other.parent_) {}
  ~GuestProcess();

  pid_t id() const { return id_; }

  struct State {
    bool has_ended = false;
    bool is_suspended = false;
    std::optional<ExitStatus> exit;  // Unknown if the program reaps all its children itself.
  };
  State Probe() const;

  void Signal(int number) const;
  // Sends SIGKILL to the child and its group, and returns at once.
  void Kill() const;

 private:
  GuestProcess(pid_t id, pid_t parent) : id_(id), parent_(parent) {}

  // False once the program has reaped it, after which its id may pass to a stranger.
  bool IsChild() const;

  pid_t id_;
  pid_t parent_;
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_GUEST_PROCESS_H_
