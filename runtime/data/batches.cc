#include "runtime/data/batches.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/data/batch_maker.h"
#include "runtime/data/parallel.h"

namespace ingot::data {
namespace {

// How far reading runs ahead. One batch is read ahead whatever its size.
constexpr size_t kMostBatchesAhead = 16;
constexpr size_t kMostBytesAhead = 32 << 20;

size_t BytesOf(const Batch& batch) {
  size_t bytes = 0;
  for (const Tensor& tensor : batch.tensors) bytes += tensor.data.bytes.size();
  return bytes;
}

class PrefetchedBatches final : public Batches {
 public:
  explicit PrefetchedBatches(BatchMaker maker) : maker_(std::move(maker)) {}

  Status Start(Position start) {
    INGOT_ASSIGN_OR_RETURN(thread_, StartThread([this, start] { Finish(Produce(start)); }));
    return {};
  }

  ~PrefetchedBatches() override {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    drained_.notify_one();
  }

  Result<std::optional<Batch>> Next() override {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [&] { return !ready_.empty() || end_; });
    if (ready_.empty()) {
      INGOT_RETURN_IF_ERROR(*end_);
      return std::optional<Batch>();
    }
    std::optional<Batch> batch = std::move(ready_.front());
    ready_.pop_front();
    const bool refill = IsLow();
    lock.unlock();
    if (refill) drained_.notify_one();
    return batch;
  }

  std::optional<Batch> Peek() override {
    const std::lock_guard lock(mutex_);
    return ready_.empty() ? std::nullopt : std::optional(ready_.front());
  }

  int64_t samples_per_epoch() const override { return maker_.samples_per_epoch(); }

 private:
  // The thread sleeps until half the queue is gone, since waking it costs a short step dearly.
  bool IsLow() const { return ready_.size() <= capacity_ / 2; }

  Status Produce(Position position) {
    const std::optional<int64_t> epochs = maker_.options().epochs;
    while (!epochs || position.epoch < *epochs) {
      INGOT_ASSIGN_OR_RETURN(Batch batch, maker_.Make(position, closing_));
      position = batch.next;
      std::unique_lock lock(mutex_);
      capacity_ = std::clamp<size_t>(kMostBytesAhead / (BytesOf(batch) + 1), 1, kMostBatchesAhead);
      ready_.push_back(std::move(batch));
      filled_.notify_one();
      if (ready_.size() >= capacity_) drained_.wait(lock, [&] { return IsLow() || closing_; });
    }
    return {};
  }

  void Finish(Status status) {
    const std::lock_guard lock(mutex_);
    end_ = std::move(status);
    filled_.notify_one();
  }

  BatchMaker maker_;
  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable drained_;
  std::deque<Batch> ready_;
  size_t capacity_ = 1;
  std::optional<Status> end_;  // What follows the ready batches, once no more will come.
  std::atomic<bool> closing_ = false;
  std::jthread thread_;  // Last, so that it is joined before the rest is destroyed.
};

}  // namespace

Result<std::unique_ptr<Batches>> Batches::Open(BatchOptions options) {
  INGOT_ASSIGN_OR_RETURN(BatchMaker maker, BatchMaker::Open(std::move(options)));
  INGOT_ASSIGN_OR_RETURN(const Position start, maker.FindStart());
  auto batches = std::make_unique<PrefetchedBatches>(std::move(maker));
  INGOT_RETURN_IF_ERROR(batches->Start(start));
  return std::unique_ptr<Batches>(std::move(batches));
}

}  // namespace ingot::data
