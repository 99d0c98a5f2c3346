// Continuous batching: decides which tokens each call of the model computes.
//
// 1. Each running sequence that is decoding gets its next token, and perhaps a draft after it.
// 2. Prompts share `chunk_tokens` a call, in their order of arrival.
// 3. A waiting sequence starts when a call has room for some of its prompt, and the KV cache for
//    all of it. It skips the blocks that the cache has already, or that this very call fills.
// 4. If a sequence needs a block and none is available, the youngest is preempted. It returns to
//    the head of the queue, and later computes again what the cache has lost meanwhile.
//
// The oldest sequence is never preempted, since it fits into the cache alone. So all finish.

#ifndef INGOT_RUNTIME_GENERATE_SCHEDULER_H_
#define INGOT_RUNTIME_GENERATE_SCHEDULER_H_

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "formats/manifest/manifest.h"
#include "runtime/generate/batch.h"
#include "runtime/generate/block_allocator.h"
#include "runtime/generate/sampler.h"
#include "runtime/generate/sequence.h"
#include "runtime/job/sessions/session.h"

namespace ingot::generate {

// ingot.h describes the members of these two.
struct SchedulerOptions {
  int64_t blocks = 0;
  int64_t max_sequences = 32;
  int64_t chunk_tokens = 512;
  int64_t speculation = 0;
};

struct Statistics {
  int64_t running = 0;
  int64_t waiting = 0;
  int64_t blocks = 0;
  int64_t used_blocks = 0;
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t generated_tokens = 0;
  int64_t drafted_tokens = 0;
  int64_t accepted_tokens = 0;
  int64_t preemptions = 0;
  int64_t calls = 0;
};

// One thread may use it at a time.
class Scheduler {
 public:
  Scheduler(const manifest::Generation& model, const SchedulerOptions& options);

  // The sequence must fit into the KV cache at its `max_length`, and live until it has finished.
  void Add(Sequence& sequence) { waiting_.push_back(&sequence); }
  void Cancel(Sequence& sequence);

  bool is_idle() const { return running_.empty() && waiting_.empty(); }
  Statistics statistics() const;

  // Makes one call of the model, and returns the sequences that it has served. If the call fails,
  // so do they. The scheduler must not be idle.
  std::vector<Sequence*> Step(job::Session& session);

 private:
  // What the present call computes for one sequence.
  struct Slot {
    Sequence* sequence = nullptr;
    int64_t tokens = 0;
    std::vector<Token> draft;
    int64_t outputs = 0;  // Its rows of logits. Within a prompt there are none.
  };

  void GrowOrPreempt();
  void Plan();
  Slot SlotFor(Sequence& sequence, int64_t& chunk_tokens);
  bool TryToStart(Sequence& sequence);
  void AddToBatch(const Slot& slot);
  void Advance(const Slot& slot, std::span<const float> logits);
  void Retire(bool has_call_failed);

  int64_t BlocksFor(int64_t tokens) const;
  // Gives the sequence blocks for `tokens` in all, if that leaves `spare` available.
  bool Reserve(Sequence& sequence, int64_t tokens, int64_t spare = 0);
  void SharePrefix(Sequence& sequence);
  void Publish(Sequence& sequence, int64_t tokens);
  void Release(Sequence& sequence);

  const manifest::Generation& model_;
  SchedulerOptions options_;
  BlockAllocator allocator_;
  Batch batch_;
  Sampler sampler_;
  std::vector<Sequence*> running_;  // These two have the oldest first.
  std::deque<Sequence*> waiting_;
  std::vector<Slot> slots_;
  Statistics totals_;
};

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_SCHEDULER_H_
