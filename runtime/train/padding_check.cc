#include "runtime/train/padding_check.h"

#include <atomic>
#include <cmath>
#include <utility>

#include "runtime/data/batch_maker.h"

namespace ingot::train {
namespace {

constexpr int64_t kMostSamplesTried = 64;
// Sums of other lengths round differently.
constexpr double kTolerance = 2e-4;

size_t BytesOf(const data::Batch& batch) {
  size_t bytes = 0;
  for (const Tensor& tensor : batch.tensors) bytes += tensor.data.bytes.size();
  return bytes;
}

// One sample, as it is and padded. Bad records are passed over: the run reports them in its time.
std::optional<std::pair<data::Batch, data::Batch>> FindPair(data::BatchMaker& maker) {
  const std::atomic<bool> cancelled = false;
  std::optional<data::Batch> shortest;
  std::optional<data::Batch> longest;
  data::Position position;
  for (int64_t i = 0; i < std::min(kMostSamplesTried, maker.samples_per_epoch()); ++i) {
    const Result<data::Batch> sample = maker.Make({0, i}, cancelled, 1);
    if (!sample.ok()) continue;
    if (!longest || BytesOf(*sample) > BytesOf(*longest)) longest = *sample;
    if (shortest && BytesOf(*sample) >= BytesOf(*shortest)) continue;
    shortest = *sample;
    position = {0, i};
  }
  if (!shortest || BytesOf(*shortest) == BytesOf(*longest)) return std::nullopt;
  const Result<data::Batch> padded = maker.Make(position, cancelled, 1, longest->tensors);
  return padded.ok() ? std::optional(std::pair(*shortest, *padded)) : std::nullopt;
}

}  // namespace

Result<std::optional<bool>> IgnoresPadding(Trainer& trainer, data::BatchOptions data) {
  data.pads = true;
  data.seed = 0;
  Result<data::BatchMaker> maker = data::BatchMaker::Open(std::move(data));
  INGOT_RETURN_IF_ERROR(trainer.group().Agree(maker.status(), "the opening of the data"));
  const auto pair = FindPair(*maker);
  if (!pair ||
      !CheckBatchSize(1, trainer.rows(), BatchUseOf(trainer.training(), training::kEvaluate))
           .ok()) {
    return std::optional<bool>();
  }
  const Result<Totals> alone = trainer.Evaluate(Views(pair->first.tensors), /*first=*/0);
  const Result<Totals> padded =
      alone.ok() ? trainer.Evaluate(Views(pair->second.tensors), /*first=*/0) : alone;
  if (!padded.ok()) return padded.status().At("the check of padding");
  return std::optional(std::abs(padded->loss_sum - alone->loss_sum) <=
                           kTolerance * std::abs(alone->loss_sum) &&
                       std::abs(padded->count - alone->count) <= kTolerance * alone->count);
}

}  // namespace ingot::train
