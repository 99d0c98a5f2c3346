// The worker's loop. It polices nothing, since a worker in trouble cannot: the parent does.

#include "compiler/pool/serve.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <optional>

#include "base/files/file.h"
#include "compiler/pool/channel.h"

namespace ingot {

Status ServeJobs(const JobHandler& handler) {
  struct stat inherited{};
  if (fstat(kWorkerChannelDescriptor, &inherited) != 0 || !S_ISSOCK(inherited.st_mode)) {
    return BadInput("a kernel worker is started by `ingot compile`, not by hand");
  }
  // The pool has asked for this, but an exec that changes the process's privileges undoes it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // When memory runs out, the kernel should take a worker, which is retried, and spare the parent.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // Output that sits in a buffer is lost in a crash, just when it is wanted.
  std::setvbuf(stdout, nullptr, _IONBF, 0);

  Channel channel{FileDescriptor(kWorkerChannelDescriptor)};
  channel.Send(Message::Kind::kReady, {});
  for (; !channel.closed(); channel.Wait()) {
    const std::optional<Message> request = channel.Receive();
    if (!request) continue;
    if (const Result<std::string> result = handler(request->body); result.ok()) {
      channel.Send(Message::Kind::kResult, *result);
    } else {
      channel.Send(Message::Kind::kError, result.status().message());
    }
  }
  return {};
}

}  // namespace ingot
