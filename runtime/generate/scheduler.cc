#include "runtime/generate/scheduler.h"

#include <algorithm>
#include <ranges>

#include "runtime/generate/speculation.h"

namespace ingot::generate {

Scheduler::Scheduler(const manifest::Generation& model, const SchedulerOptions& options)
    : model_(model), options_(options), allocator_(options.blocks), batch_(model, options.blocks) {}

void Scheduler::Cancel(Sequence& sequence) {
  if (sequence.finish != Finish::kNone) return;
  sequence.finish = Finish::kCancelled;
  Release(sequence);
  if (std::erase(running_, &sequence) == 0) std::erase(waiting_, &sequence);
}

Statistics Scheduler::statistics() const {
  Statistics statistics = totals_;
  statistics.running = std::ssize(running_);
  statistics.waiting = std::ssize(waiting_);
  statistics.blocks = allocator_.size();
  statistics.used_blocks = allocator_.used();
  return statistics;
}

std::vector<Sequence*> Scheduler::Step(job::Session& session) {
  GrowOrPreempt();
  Plan();
  for (const Slot& slot : slots_) AddToBatch(slot);
  Result<std::span<const float>> logits = batch_.Run(session);
  ++totals_.calls;
  for (const Slot& slot : slots_) {
    if (logits.ok()) {
      Advance(slot, *logits);
      *logits = logits->subspan(slot.outputs * model_.vocabulary);
    } else {
      slot.sequence->Fail(logits.status());
    }
  }
  const std::vector<Sequence*> served = running_;
  Retire(!logits.ok());
  return served;
}

void Scheduler::GrowOrPreempt() {
  for (size_t i = 0; i < running_.size();) {
    if (Reserve(*running_[i], running_[i]->length())) {
      ++i;
      continue;
    }
    Release(*running_.back());
    waiting_.push_front(running_.back());
    running_.pop_back();
    ++totals_.preemptions;
  }
}

// Only the youngest running sequence can be within its prompt, so each gets a slot.
void Scheduler::Plan() {
  slots_.clear();
  int64_t chunk_tokens = options_.chunk_tokens;
  for (Sequence* sequence : running_) slots_.push_back(SlotFor(*sequence, chunk_tokens));
  while (chunk_tokens > 0 && std::ssize(running_) < options_.max_sequences && !waiting_.empty() &&
         TryToStart(*waiting_.front())) {
    running_.push_back(waiting_.front());
    waiting_.pop_front();
    slots_.push_back(SlotFor(*running_.back(), chunk_tokens));
  }
}

Scheduler::Slot Scheduler::SlotFor(Sequence& sequence, int64_t& chunk_tokens) {
  Slot slot = {&sequence, 1};
  if (!sequence.is_decoding()) {
    slot.tokens = std::min(sequence.length() - sequence.computed, chunk_tokens);
    chunk_tokens -= slot.tokens;
  } else if (options_.speculation > 0) {
    const int64_t room = sequence.max_length - sequence.length() - 1;
    slot.draft = Draft(sequence.tokens, std::min(options_.speculation, room));
    if (!Reserve(sequence, sequence.length() + std::ssize(slot.draft))) slot.draft.clear();
  }
  if (sequence.computed + slot.tokens == sequence.length()) {
    slot.outputs = 1 + std::ssize(slot.draft);
  }
  // A call writes all keys and values before it reads any, so it can already share these.
  Publish(sequence, sequence.computed + slot.tokens);
  return slot;
}

bool Scheduler::TryToStart(Sequence& sequence) {
  SharePrefix(sequence);
  // With a spare block for each of the others that may need one, it is not preempted right away.
  const int64_t spare = std::ranges::count_if(running_, [&](const Sequence* other) {
    return BlocksFor(other->max_length) > std::ssize(other->blocks);
  });
  if (!Reserve(sequence, sequence.length(), spare)) {
    Release(sequence);
    return false;
  }
  if (!std::exchange(sequence.has_started, true)) {
    sequence.cached_tokens = sequence.computed;
    totals_.prompt_tokens += sequence.prompt_tokens;
    totals_.cached_tokens += sequence.cached_tokens;
  }
  return true;
}

void Scheduler::AddToBatch(const Slot& slot) {
  const Sequence& sequence = *slot.sequence;
  const auto first = sequence.tokens.begin() + sequence.computed;
  std::vector<Token> tokens(first, first + slot.tokens);
  for (const Token token : slot.draft) tokens.push_back(token);
  batch_.Add(tokens, sequence.computed, sequence.blocks, slot.outputs);
}

void Scheduler::Advance(const Slot& slot, std::span<const float> logits) {
  Sequence& sequence = *slot.sequence;
  sequence.computed += slot.tokens;
  totals_.drafted_tokens += std::ssize(slot.draft);
  for (int64_t row = 0; row < slot.outputs; ++row) {
    const Result<Token> token =
        sampler_.Sample(logits.subspan(row * model_.vocabulary, model_.vocabulary),
                        sequence.sampling, sequence.counts, sequence.length());
    if (!token.ok()) return sequence.Fail(token.status());
    sequence.Append(*token);
    ++totals_.generated_tokens;
    if (row == std::ssize(slot.draft) || *token != slot.draft[row]) break;
    ++totals_.accepted_tokens;
    ++sequence.computed;
    if (sequence.finish != Finish::kNone) break;
  }
  Publish(sequence, sequence.computed);
}

void Scheduler::Retire(bool has_call_failed) {
  std::erase_if(running_, [&](Sequence* sequence) {
    if (sequence->finish != Finish::kNone) Release(*sequence);
    return sequence->finish != Finish::kNone;
  });
  // That call has not filled the blocks that were published for it.
  if (has_call_failed) allocator_.ForgetPrefixes();
}

int64_t Scheduler::BlocksFor(int64_t tokens) const {
  return (tokens + model_.block_tokens - 1) / model_.block_tokens;
}

bool Scheduler::Reserve(Sequence& sequence, int64_t tokens, int64_t spare) {
  int64_t missing = BlocksFor(tokens) - std::ssize(sequence.blocks);
  if (missing + spare > allocator_.available()) return false;
  for (; missing > 0; --missing) sequence.blocks.push_back(allocator_.Allocate());
  return true;
}

// The last token is always computed, for its logits.
void Scheduler::SharePrefix(Sequence& sequence) {
  while (sequence.computed + model_.block_tokens < sequence.length()) {
    const auto tokens = std::span(sequence.tokens).subspan(sequence.computed, model_.block_tokens);
    const auto shared = allocator_.Share(sequence.prefix, tokens);
    if (!shared) return;
    sequence.blocks.push_back(shared->block);
    sequence.prefix = shared->prefix;
    sequence.published = sequence.computed += model_.block_tokens;
  }
}

// Publishes the full blocks among the sequence's first `tokens`.
void Scheduler::Publish(Sequence& sequence, int64_t tokens) {
  const int64_t size = model_.block_tokens;
  for (; sequence.published + size <= tokens; sequence.published += size) {
    sequence.prefix =
        allocator_.Publish(sequence.blocks[sequence.published / size], sequence.prefix,
                           std::span(sequence.tokens).subspan(sequence.published, size));
  }
}

void Scheduler::Release(Sequence& sequence) {
  for (const BlockId block : std::views::reverse(sequence.blocks)) allocator_.Release(block);
  sequence.blocks.clear();
  sequence.computed = sequence.published = 0;
  sequence.prefix = kEmptyPrefix;
}

}  // namespace ingot::generate
