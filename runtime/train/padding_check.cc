#include "runtime/train/padding_check.h"

#include <atomic>
#include <cmath>
#include <map>
#include <random>
#include <utility>

#include "runtime/data/batch_maker.h"
#include "runtime/train/snapshot.h"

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

// Adds noise of about half their size, or of what a fresh layer would have.
template <typename Float>
void Disturb(std::span<std::byte> bytes, const manifest::Parameter& parameter, size_t seed) {
  const std::span values(reinterpret_cast<Float*>(bytes.data()), bytes.size() / sizeof(Float));
  double squares = 0;
  for (const double value : values) squares += value * value;
  const int64_t width = parameter.shape.empty() ? 1 : std::ranges::max(parameter.shape);
  const double size = std::sqrt(std::max(squares / values.size(), 1.0 / width));
  std::minstd_rand bits(seed + 1);
  for (Float& value : values) value += size * (2.0 * bits() / std::minstd_rand::max() - 1);
}

// A weight that starts at zero hides the padding only until it is trained. So both batches are
// evaluated with other weights, which are then put back.
Result<std::pair<Totals, Totals>> EvaluateDisturbed(Trainer& trainer, const data::Batch& first,
                                                    const data::Batch& second) {
  auto& memory = trainer.workspace().parameters();
  std::map<size_t, std::vector<std::byte>> originals;
  for (size_t position = 0; position < trainer.training().parameters.size(); ++position) {
    const manifest::Parameter& parameter = trainer.training().parameters[position];
    if (parameter.role != manifest::Parameter::Role::kWeight) continue;
    std::vector<std::byte> bytes(ShareOf(trainer.bundle(), parameter).bytes());
    INGOT_RETURN_IF_ERROR(memory.Read(position, bytes));
    originals[position] = bytes;
    (parameter.type == ElementType::kF64 ? Disturb<double> : Disturb<float>)(bytes, parameter,
                                                                             position);
    INGOT_RETURN_IF_ERROR(memory.Write(position, bytes));
  }
  const Result<Totals> a = trainer.Evaluate(Views(first.tensors), /*first=*/0);
  const Result<Totals> b = a.ok() ? trainer.Evaluate(Views(second.tensors), /*first=*/0) : a;
  for (const auto& [position, bytes] : originals)
    INGOT_RETURN_IF_ERROR(memory.Write(position, bytes));
  if (!b.ok()) return b.status().At("the check of padding");
  return std::pair(*a, *b);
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
  INGOT_ASSIGN_OR_RETURN(const auto both, EvaluateDisturbed(trainer, pair->first, pair->second));
  const auto& [alone, padded] = both;
  // A loss of nothing, or of NaN, would be the same whatever the model does.
  if (!std::isnormal(alone.loss_sum) && !std::isnormal(padded.loss_sum))
    return std::optional<bool>();
  return std::optional(std::abs(padded.loss_sum - alone.loss_sum) <=
                           kTolerance * std::abs(alone.loss_sum) &&
                       std::abs(padded.count - alone.count) <= kTolerance * alone.count);
}

}  // namespace ingot::train
