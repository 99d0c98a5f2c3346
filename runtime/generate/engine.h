// Generates tokens for many requests at once, on a thread of its own.
//
//   callers -> RequestQueue -> Scheduler -> Batch -> the model's session
//                  ^              |  ^                     |
//                  +--- tokens ---+  +----- Sampler <------+
//
// The scheduler keeps the KV cache through a BlockAllocator, and gets drafts from speculation.h.

#ifndef INGOT_RUNTIME_GENERATE_ENGINE_H_
#define INGOT_RUNTIME_GENERATE_ENGINE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/generate/request_queue.h"
#include "runtime/generate/scheduler.h"
#include "runtime/job/sessions/session.h"
#include "runtime/poller.h"

namespace ingot::generate {

// ingot.h describes each.
struct RequestOptions {
  Sampling sampling;
  int64_t max_tokens = 0;
  std::span<const Token> stop_tokens;
  bool ignore_eos = false;
  uint64_t tag = 0;
};

// Any thread may use it.
class Engine final : private Poller {
 public:
  // `session` is a fresh context of the model. `max_requests` is the queue's capacity.
  static Result<std::unique_ptr<Engine>> Start(const manifest::Generation& model,
                                               std::unique_ptr<job::Session> session,
                                               const SchedulerOptions& options,
                                               int64_t max_requests);
  ~Engine() override { Close(); }

  // The most tokens in a sequence: the model's context, or what the KV cache holds if that is less.
  int64_t context() const { return context_; }
  int64_t vocabulary() const { return model_.vocabulary; }
  RequestQueue& queue() { return queue_; }

  // Checks a request and queues it. The result is null if the queue is full.
  Result<std::shared_ptr<Request>> Submit(std::span<const Token> prompt,
                                          const RequestOptions& options);

  // Cancels all requests, interrupts the model's call, and frees the session with its KV cache.
  void Close();

 private:
  Engine(manifest::Generation model, std::unique_ptr<job::Session> session,
         const SchedulerOptions& options, int64_t max_requests);

  Status CheckPrompt(std::span<const Token> prompt) const;
  Status CheckTokens(std::string_view kind, std::span<const Token> tokens) const;
  void Serve();
  Status Poll() override;

  const manifest::Generation model_;
  const int64_t context_;
  std::unique_ptr<job::Session> session_;
  Scheduler scheduler_;
  RequestQueue queue_;
  std::atomic<bool> is_closing_ = false;
  std::mutex closing_;
  std::thread thread_;
};

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_ENGINE_H_
