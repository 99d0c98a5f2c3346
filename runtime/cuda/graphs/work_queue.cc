#include "runtime/cuda/graphs/work_queue.h"

namespace ingot::cuda {
namespace {

constexpr size_t kMostStepsInBatch = 8192;
// The cache forgets the least recently seen batches beyond this many commands in all. Since it
// forgets sightings with graphs, a cycle too long for it is never captured, rather than each time.
constexpr size_t kMostCachedCommands = 32'768;
constexpr size_t kMostKnownSizes = 4096;

}  // namespace

WorkQueue::WorkQueue(Stream& stream) : stream_(stream) {
  stream_.OnFlush([this] { return Flush(); });
}

void WorkQueue::Add(KernelLaunch launch, std::span<const uint64_t> parameters) {
  launch.first_word = batch_.words.size();
  launch.word_count = parameters.size();
  batch_.words.insert(batch_.words.end(), parameters.begin(), parameters.end());
  batch_.commands.emplace_back(launch);
}

void WorkQueue::AddCollective(std::shared_ptr<Operation> operation, int opens) {
  Add(std::move(operation));
  has_collectives_ = true;
  open_collectives_ += opens;
}

Status WorkQueue::CountSteps(size_t steps) {
  steps_ += steps;
  return steps_ < kMostStepsInBatch ? Status() : Flush();
}

Status WorkQueue::Flush() {
  if (is_flushing_) return {};
  steps_ = 0;
  if (batch_.commands.empty()) return failure_;
  is_flushing_ = true;
  const bool is_closed =
      !std::exchange(began_open_, open_collectives_ != 0) && open_collectives_ == 0;
  if (failure_.ok()) failure_ = Launch(batch_, std::exchange(has_collectives_, false), is_closed);
  is_flushing_ = false;
  batch_.commands.clear();
  batch_.words.clear();
  return failure_;
}

// NCCL wants all ranks to capture a collective or none, so that choice rests only on what they have
// in common. Memory moves only in a call with new sizes, which is never captured. Until the next
// such call, equal sizes therefore give an equal structure on every rank.
void WorkQueue::BeginCall(std::optional<uint64_t> sizes) {
  if (known_sizes_.size() == kMostKnownSizes) known_sizes_.clear();
  sizes_ = sizes.value_or(0);
  has_new_sizes_ = !sizes || known_sizes_.insert(*sizes).second;
  epoch_ += has_new_sizes_ ? 1 : 0;
}

Status WorkQueue::Launch(const Batch& batch, bool has_collectives, bool is_closed) {
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, stream_.gpu().Enter());
  if (batch.commands.size() > 1 && is_closed && !(has_collectives && has_new_sizes_)) {
    Digest key = batch.Structure();
    if (has_collectives)
      key = Hash(std::as_bytes(
          std::span<const uint64_t, 4>(std::array{key.low, key.high, sizes_, epoch_})));
    Entry& entry = See(key, batch.commands.size());
    if (entry.sightings == 2) entry.graph = Graph::Capture(batch, stream_);
    if (entry.graph != nullptr && entry.graph->Update(batch)) return entry.graph->Launch(batch);
    entry.graph = nullptr;
  }
  for (const Batch::Command& command : batch.commands)
    INGOT_RETURN_IF_ERROR(batch.Enqueue(command, stream_));
  return {};
}

WorkQueue::Entry& WorkQueue::See(const Digest& key, size_t commands) {
  const auto [known, added] = index_.try_emplace(key);
  if (added) {
    known->second = entries_.insert(entries_.begin(), {key, commands});
    cached_commands_ += commands;
  } else {
    entries_.splice(entries_.begin(), entries_, known->second);
  }
  while (cached_commands_ > kMostCachedCommands && entries_.size() > 1) {
    cached_commands_ -= entries_.back().commands;
    index_.erase(entries_.back().key);
    entries_.pop_back();
  }
  ++entries_.front().sightings;
  return entries_.front();
}

// A collective that fails during a flush ends up here, so the entries themselves stay.
void WorkQueue::DropGraphs() {
  for (Entry& entry : entries_) {
    entry.graph = nullptr;
    entry.sightings = 0;
  }
}

}  // namespace ingot::cuda
