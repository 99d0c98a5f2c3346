// A model for several devices, as a program that uses the library has it.
//
// The program is never a rank itself. Each rank is a process of ingot-rank, which loads the bundle
// and keeps the sessions; see call_server.h. Without a launcher the model starts all of them. Under
// one it starts only the program's own, and each of the launcher's programs makes the same calls.
//
// So UCX, NCCL and gRPC stay out of the program, with their threads, signal handlers and variables,
// and nothing that befalls a rank can do more to the program than fail a call.

#ifndef INGOT_RUNTIME_JOB_REMOTE_REMOTE_MODEL_H_
#define INGOT_RUNTIME_JOB_REMOTE_REMOTE_MODEL_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"
#include "runtime/job/launch/options.h"
#include "runtime/job/loader.h"
#include "runtime/job/remote/protocol.h"
#include "runtime/job/sessions/session.h"
#include "runtime/job/supervisor.h"
#include "runtime/poller.h"

namespace ingot::job {

// Any thread may use it, and their calls take turns. The ranks end when it and its sessions are
// gone, or with the process. Once a rank is lost, every call fails.
class RemoteModel : public std::enable_shared_from_this<RemoteModel> {
 public:
  struct LoadOptions {
    std::optional<std::string> device;
    GivenOptions job;
    // These two serve while the job forms.
    Poller* poller = nullptr;
    std::function<void(std::string_view)> note;
  };

  // Returns when all ranks have loaded the bundle.
  static Result<std::shared_ptr<RemoteModel>> Load(OpenedBundle opened, const LoadOptions& options);
  ~RemoteModel();

  const Bundle& bundle() const { return bundle_; }
  const manifest::Program& program() const { return *program_; }
  const std::vector<std::string>& notes() const { return notes_; }
  // The one that this process speaks for, which is 0 if it has started them all.
  int rank() const { return launch_.rank; }
  bool is_launched() const { return launch_.size > 1; }
  // Zero for a rank that another process has started.
  pid_t ProcessOf(int rank) const { return supervisor_->ProcessOf(rank); }

  // `threads` is for each rank. 0 gives each its part of the cores.
  Result<std::unique_ptr<Session>> OpenSession(Session::Kind kind, int threads);

 private:
  class RemoteSession;

  struct Response {
    Reply reply;
    std::string text;
    Status interruption;  // The poller's error, if it has asked for the end.
  };

  RemoteModel(Bundle bundle, Launch launch);

  bool is_forked() const;

  Status StartRanks(const BundleSource& source, const LoadOptions& options);
  Status ReadDescription(std::string_view text);
  // Has the ranks serve one request, and fills `outputs` with a block of tensors.
  Result<Response> Serve(Request request, const Call& call, Poller* poller,
                         std::vector<std::byte>& outputs);
  Result<std::unique_lock<std::timed_mutex>> AwaitTurn(Poller* poller);
  // Until the ranks have started on the request, an interruption can only end the job.
  Result<Response> AwaitReplies(bool has_started, bool is_interruptible, Poller* poller,
                                const std::function<void(std::string_view)>& note = {});
  Status End(const Status& cause);
  void ReleasePort();

  const Bundle bundle_;  // Only its index.
  const Launch launch_;
  const pid_t owner_;
  const manifest::Program* program_ = nullptr;
  std::vector<std::string> notes_;

  FileDescriptor inputs_;
  FileDescriptor outputs_;
  std::optional<Supervisor> supervisor_;
  std::optional<int> port_offset_;

  std::timed_mutex turn_;  // Guards the rest, and all of the supervisor except Send.
  std::atomic<std::thread::id> caller_;
  Status end_;
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_REMOTE_REMOTE_MODEL_H_
