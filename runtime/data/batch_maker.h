// Makes the batch at any position. It keeps memory between calls, and no other state.

#ifndef INGOT_RUNTIME_DATA_BATCH_MAKER_H_
#define INGOT_RUNTIME_DATA_BATCH_MAKER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/data/buffer_pool.h"
#include "runtime/data/decoders/decoder.h"
#include "runtime/data/padding.h"
#include "runtime/data/sources/dataset.h"

namespace ingot::data {

class BatchMaker {
 public:
  static Result<BatchMaker> Open(BatchOptions options);

  const BatchOptions& options() const { return options_; }
  int64_t samples_per_epoch() const {
    return records() - (options_.drops_last ? records() % options_.batch_size : 0);
  }

  // Where a run that resumes goes on: `start` in the options, checked against the files.
  Result<Position> FindStart() const;

  // Gives up, with an error, soon after `cancelled` is set. With `most`, it is only the start of
  // the batch. With the tensors of another, it is padded to at least their sizes.
  Result<Batch> Make(Position position, const std::atomic<bool>& cancelled,
                     int64_t most = INT64_MAX, std::span<const Tensor> others = {});

 private:
  struct Worker {
    Record record;
    Workspace workspace;
    std::vector<Shape> shapes;  // Of its present sample of each feature.
    std::vector<std::byte> ones;
  };

  int64_t records() const { return dataset_.size() - options_.skip; }
  bool IsPadded(const Feature& feature) const;
  Status CheckMaskCanBeMade(size_t mask);
  Value ValueOf(size_t feature, Worker& worker) const;
  Result<std::span<std::byte>> PlaceFor(size_t position, int64_t row, ElementType type,
                                        const Shape& shape, Batch& batch);
  Status JoinSamples(size_t position, std::span<const Tensor> others, Batch& batch);
  Status ReadSample(const EpochOrder& order, int64_t position, int64_t row, Worker& worker,
                    Batch& batch);

  BatchOptions options_;
  Dataset dataset_;
  std::vector<FeatureDecoder> decoders_;
  std::vector<std::shared_ptr<BufferPool>> pools_;  // One for each feature.
  std::vector<std::vector<Sample>> samples_;        // For each feature that is padded, each row.
  std::vector<Worker> workers_;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_BATCH_MAKER_H_
