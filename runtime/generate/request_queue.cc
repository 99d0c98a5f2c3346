#include "runtime/generate/request_queue.h"

#include <algorithm>
#include <chrono>

namespace ingot::generate {
namespace {

using Clock = std::chrono::steady_clock;

// A longer timeout would overflow the clock.
constexpr Seconds kForever = std::chrono::years(100);

Clock::time_point After(Seconds timeout) {
  return Clock::now() + std::chrono::ceil<Clock::duration>(std::min(timeout, kForever));
}

}  // namespace

Result<bool> RequestQueue::Submit(const std::shared_ptr<Request>& request) {
  const std::lock_guard lock(mutex_);
  if (closed_) return closed_->ok() ? BadInput("the generator is closed") : *closed_;
  if (capacity_ > 0 && unfinished_ == capacity_) return false;
  requests_[&request->sequence_] = request;
  ++unfinished_;
  arrived_.push_back(&request->sequence_);
  has_work_.notify_one();
  return true;
}

bool RequestQueue::Wait(Request& request, int64_t tokens, Seconds timeout) {
  std::unique_lock lock(mutex_);
  return request.changed_.wait_until(lock, After(timeout), [&] {
    if (request.finish_ != Finish::kNone || request.unread() >= tokens) return true;
    request.awaited_ = std::min(request.awaited_, tokens);
    return false;
  });
}

Result<Progress> RequestQueue::Read(Request& request, std::span<Token> tokens) {
  const std::lock_guard lock(mutex_);
  if (request.unread() == 0) INGOT_RETURN_IF_ERROR(request.error_);
  Progress progress = {std::min(std::ssize(tokens), request.unread()), request.cached_tokens_};
  std::copy_n(request.generated_.begin() + request.read_, progress.tokens, tokens.begin());
  request.read_ += progress.tokens;
  if (request.unread() == 0 && request.error_.ok()) progress.finish = request.finish_;
  return progress;
}

void RequestQueue::Cancel(Request& request) {
  const std::lock_guard lock(mutex_);
  if (request.finish_ != Finish::kNone) return;
  End(request, Finish::kCancelled);
  cancelled_.push_back(&request.sequence_);
}

void RequestQueue::Drop(Request& request) {
  Cancel(request);
  const std::lock_guard lock(mutex_);
  if (const auto place = std::exchange(request.in_news_, std::nullopt)) news_.erase(*place);
}

size_t RequestQueue::Poll(std::span<uint64_t> tags, Seconds timeout) {
  std::unique_lock lock(mutex_);
  has_news_.wait_until(lock, After(timeout), [&] { return !news_.empty() || closed_; });
  size_t count = 0;
  for (; count < tags.size() && !news_.empty(); news_.pop_front()) {
    tags[count++] = news_.front()->tag_;
    news_.front()->in_news_.reset();
  }
  return count;
}

Statistics RequestQueue::statistics() const {
  const std::lock_guard lock(mutex_);
  Statistics statistics = statistics_;
  statistics.running = std::min(statistics.running, unfinished_);
  statistics.waiting = unfinished_ - statistics.running;
  return statistics;
}

void RequestQueue::Close(const Status& cause) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  closed_ = cause;
  for (const auto& [sequence, request] : requests_) {
    if (request->finish_ != Finish::kNone) continue;
    End(*request, cause.ok() ? Finish::kCancelled : Finish::kFailed, cause);
  }
  statistics_.used_blocks = 0;
  has_work_.notify_one();
  has_news_.notify_all();
}

bool RequestQueue::Feed(Scheduler& scheduler) {
  std::unique_lock lock(mutex_);
  for (; !closed_; has_work_.wait(lock)) {
    for (Sequence* sequence : arrived_) scheduler.Add(*sequence);
    for (Sequence* sequence : cancelled_) {
      scheduler.Cancel(*sequence);
      requests_.erase(sequence);
    }
    arrived_.clear();
    cancelled_.clear();
    statistics_ = scheduler.statistics();
    if (!scheduler.is_idle()) return true;
  }
  return false;
}

void RequestQueue::Deliver(std::span<Sequence* const> served, const Statistics& statistics) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  statistics_ = statistics;
  for (const Sequence* sequence : served) {
    Request& request = *requests_.at(sequence);
    if (request.finish_ != Finish::kNone) continue;  // It was cancelled during the call.
    request.cached_tokens_ = sequence->cached_tokens;
    const auto fresh =
        std::span(sequence->tokens).subspan(sequence->prompt_tokens + request.generated_.size());
    for (const Token token : fresh) request.generated_.push_back(token);
    if (sequence->finish != Finish::kNone) {
      End(request, sequence->finish, sequence->error);
      requests_.erase(sequence);
    } else if (!fresh.empty()) {
      Announce(request);
    }
  }
}

void RequestQueue::End(Request& request, Finish finish, const Status& error) {
  request.finish_ = finish;
  request.error_ = error;
  --unfinished_;
  Announce(request);
}

void RequestQueue::Announce(Request& request) {
  if (request.finish_ != Finish::kNone || request.unread() >= request.awaited_) {
    request.awaited_ = INT64_MAX;
    request.changed_.notify_all();
  }
  if (request.tag_ == 0 || request.in_news_) return;
  request.in_news_ = news_.insert(news_.end(), &request);
  has_news_.notify_one();
}

}  // namespace ingot::generate
