// The requests that have come to a rank. A thread of their own reads them, so that the rank hears
// of an interruption, or of its caller's death, in the middle of a call.

#ifndef INGOT_RUNTIME_JOB_REMOTE_INBOX_H_
#define INGOT_RUNTIME_JOB_REMOTE_INBOX_H_

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

namespace ingot::job {

class Inbox {
 public:
  // For that thread. It returns when the caller has hung up or died.
  void Listen(pid_t caller);

  // Waits for a request's packet. Gives nothing once Listen has returned.
  std::optional<std::string> Next();

  // Whether the caller has asked to stop its latest call.
  bool is_interrupted() const { return is_interrupted_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> packets_;
  bool is_closed_ = false;
  std::atomic<bool> is_interrupted_ = false;
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_REMOTE_INBOX_H_
