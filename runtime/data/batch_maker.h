// Makes the batch at any position. It keeps memory between calls, and no other state.

#ifndef INGOT_RUNTIME_DATA_BATCH_MAKER_H_
#define INGOT_RUNTIME_DATA_BATCH_MAKER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/data/buffer_pool.h"
#include "runtime/data/dataset.h"
#include "runtime/data/decoder.h"

namespace ingot::data {

class BatchMaker {
 public:
  static Result<BatchMaker> Open(BatchOptions options);

  const BatchOptions& options() const { return options_; }
  int64_t samples_per_epoch() const { return dataset_.size() - options_.skip; }

  // Where a run that resumes goes on: `start` in the options, checked against the files.
  Result<Position> FindStart() const;

  // Gives up, with an error, soon after `cancelled` is set. With `most`, it is only the start of
  // the batch.
  Result<Batch> Make(Position position, const std::atomic<bool>& cancelled,
                     int64_t most = INT64_MAX);

 private:
  struct Worker {
    Record record;
    Workspace workspace;
  };

  Status ReadSample(const EpochOrder& order, int64_t position, int64_t row, Worker& worker,
                    Batch& batch) const;

  BatchOptions options_;
  Dataset dataset_;
  std::vector<std::unique_ptr<Decoder>> decoders_;  // One for each feature, as are the pools.
  std::vector<std::shared_ptr<BufferPool>> pools_;
  std::vector<Worker> workers_;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_BATCH_MAKER_H_
