// What batches a training bundle takes, and how to make others fit.

#ifndef INGOT_RUNTIME_TRAIN_BATCH_SHAPE_H_
#define INGOT_RUNTIME_TRAIN_BATCH_SHAPE_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot::train {

// The sizes that axis 0 of an entry point's inputs may have.
struct RowBounds {
  int64_t min = 1;
  int64_t max = INT64_MAX;

  bool fixed() const { return min == max; }
  // The most samples of a batch that one call takes.
  int64_t piece_size(int64_t samples) const { return fixed() ? max : samples; }
};

Result<RowBounds> FindRowBounds(const manifest::EntryPoint& entry);

// What the compiler has recorded of an entry point, or else what its bundle's loss and statistics
// leave possible.
manifest::BatchUse BatchUseOf(const manifest::Training& training, std::string_view entry_point);

// Refuses a batch that would have to be split or filled, if that could change its result.
Status CheckBatchSize(int64_t samples, const RowBounds& bounds, const manifest::BatchUse& use);

// Puts the samples of `more` after those of `batch`, which may be empty.
Result<std::vector<Tensor>> JoinBatches(std::span<const Tensor> batch,
                                        std::span<const TensorView> more);

// Those from `begin` to `end` along axis 0, repeated in turn if they are fewer than `min_rows`.
// Otherwise the data stays in `tensor`.
Result<Tensor> TakeRows(const TensorView& tensor, int64_t begin, int64_t end, int64_t min_rows);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_BATCH_SHAPE_H_
