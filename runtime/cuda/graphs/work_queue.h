// Holds a stream's work back until somebody needs its results, and then launches it as one batch.
//
// A batch runs command by command the first time that its structure is seen, and as a CUDA graph
// from the second time on. Sizes and addresses may differ meanwhile, as they do in decoding.

#ifndef INGOT_RUNTIME_CUDA_GRAPHS_WORK_QUEUE_H_
#define INGOT_RUNTIME_CUDA_GRAPHS_WORK_QUEUE_H_

#include <list>
#include <map>
#include <memory>
#include <set>

#include "runtime/cuda/graphs/graph.h"

namespace ingot::cuda {

class WorkQueue {
 public:
  explicit WorkQueue(Stream& stream);
  ~WorkQueue() { stream_.OnFlush(nullptr); }

  Stream& stream() const { return stream_; }

  void Add(KernelLaunch launch, std::span<const uint64_t> parameters);
  void Add(const DeviceCopy& copy) { batch_.commands.emplace_back(copy); }
  void Add(std::shared_ptr<Operation> operation) {
    batch_.commands.emplace_back(std::move(operation));
  }
  // `opens` is 1 for the start of a collective, and -1 for the wait for it.
  void AddCollective(std::shared_ptr<Operation> operation, int opens);
  // Counts steps of the program, and flushes after many, so that a long loop's batch stays small.
  Status CountSteps(size_t steps);

  // After an error, nobody knows which of the work was done, so every later flush fails too.
  Status Flush();
  // Makes every later flush fail, and launch nothing.
  void Discard(const Status& cause) { failure_ = cause; }

  // `sizes` is as in CallSetup.
  void BeginCall(std::optional<uint64_t> sizes);
  void DropGraphs();

 private:
  struct Entry {
    Digest key;
    size_t commands = 0;
    size_t sightings = 0;
    std::unique_ptr<Graph> graph;
  };

  Status Launch(const Batch& batch, bool has_collectives, bool is_closed);
  Entry& See(const Digest& key, size_t commands);

  Stream& stream_;
  Batch batch_;
  size_t steps_ = 0;
  bool is_flushing_ = false;
  Status failure_;

  std::list<Entry> entries_;  // The latest first.
  std::map<Digest, std::list<Entry>::iterator> index_;
  size_t cached_commands_ = 0;

  bool has_collectives_ = false;
  int open_collectives_ = 0;
  bool began_open_ = false;  // Whether the batch began within a collective.
  std::set<uint64_t> known_sizes_;
  uint64_t sizes_ = 0;
  bool has_new_sizes_ = true;
  uint64_t epoch_ = 0;  // How many calls have had new sizes.
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_GRAPHS_WORK_QUEUE_H_
