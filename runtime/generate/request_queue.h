// Where the callers' threads and the engine's thread meet. Callers hand requests in and read their
// tokens. The engine's thread takes requests out and delivers tokens.
//
// One mutex guards it all. Nobody holds that during a call of the model, and a caller that waits is
// woken only when it has what it waits for, since all cores may be busy with kernels.

#ifndef INGOT_RUNTIME_GENERATE_REQUEST_QUEUE_H_
#define INGOT_RUNTIME_GENERATE_REQUEST_QUEUE_H_

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/generate/scheduler.h"
#include "runtime/generate/sequence.h"

namespace ingot::generate {

class Request {
 public:
  // RequestQueue::Poll reports the request by its `tag`, unless that is 0.
  Request(Sequence sequence, uint64_t tag) : sequence_(std::move(sequence)), tag_(tag) {}

 private:
  friend class RequestQueue;

  int64_t unread() const { return std::ssize(generated_) - read_; }

  Sequence sequence_;  // Only the engine's thread uses it.
  const uint64_t tag_;

  std::vector<Token> generated_;
  int64_t read_ = 0;
  int64_t cached_tokens_ = 0;
  Finish finish_ = Finish::kNone;
  Status error_;
  std::optional<std::list<Request*>::iterator> in_news_;
  int64_t awaited_ = INT64_MAX;  // The fewest unread tokens that a caller waits for.
  std::condition_variable changed_;
};

// What a read of a request gives.
struct Progress {
  int64_t tokens = 0;
  int64_t cached_tokens = 0;
  Finish finish = Finish::kNone;  // Set once the last token is read.
};

class RequestQueue {
 public:
  // It holds at most `capacity` unfinished requests, or any number if that is 0.
  RequestQueue(int64_t capacity, const Statistics& statistics)
      : capacity_(capacity), statistics_(statistics) {}

  // These are for callers. A request that was submitted must be dropped before it is destroyed.

  // Returns false if the queue is full.
  Result<bool> Submit(const std::shared_ptr<Request>& request);
  // Returns whether the request has finished or has that many unread tokens.
  bool Wait(Request& request, int64_t tokens, Seconds timeout);
  // If the request has failed, its error follows its last token.
  Result<Progress> Read(Request& request, std::span<Token> tokens);
  void Cancel(Request& request);
  // Cancels it, and has Poll say no more of it.
  void Drop(Request& request);
  // Waits for requests that have new tokens or have finished, and returns how many tags it wrote.
  size_t Poll(std::span<uint64_t> tags, Seconds timeout);
  Statistics statistics() const;
  // Ends all requests, and refuses later ones. They are cancelled if `cause` is no error.
  void Close(const Status& cause = {});

  // These are for the engine's thread.

  // Gives the scheduler the new requests and the cancellations, and waits until it has work.
  // Returns false once the queue is closed.
  bool Feed(Scheduler& scheduler);
  void Deliver(std::span<Sequence* const> served, const Statistics& statistics);

 private:
  void End(Request& request, Finish finish, const Status& error = {});
  void Announce(Request& request);

  const int64_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_news_;

  // Each request is here from its arrival until the scheduler is done with it.
  std::unordered_map<const Sequence*, std::shared_ptr<Request>> requests_;
  std::vector<Sequence*> arrived_;
  std::vector<Sequence*> cancelled_;
  std::list<Request*> news_;
  int64_t unfinished_ = 0;
  Statistics statistics_;
  std::optional<Status> closed_;
};

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_REQUEST_QUEUE_H_
