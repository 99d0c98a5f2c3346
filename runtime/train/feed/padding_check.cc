#include "runtime/train/feed/padding_check.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <random>
#include <utility>

#include "base/option.h"
#include "runtime/data/batch_maker.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::train {
namespace {

using Role = manifest::Parameter::Role;
using Tensors = std::vector<Tensor>;

constexpr int64_t kMostSamplesDrawn = 64;
// A maximum over positions sees the padding only where that wins, so one try would prove little.
constexpr size_t kMostSamplesTried = 8;
// The chance that it never wins is greatest in a narrow model, for which more rounds cost little.
constexpr int64_t kFewestRounds = 2;
constexpr int64_t kMostRounds = 32;
constexpr int64_t kBytesOfAllRounds = 16 << 20;
constexpr int64_t kSamplesInTraining = 4;
// Sums of other lengths round differently.
constexpr double kTolerance = 2e-4;

struct Sample {
  data::Position position;
  Tensors tensors;
};

// The same samples, with less padding and with more.
struct Trial {
  Tensors shorter;
  Tensors longer;
  bool is_in_training = false;
};

size_t BytesOf(const Sample& sample) {
  size_t bytes = 0;
  for (const Tensor& tensor : sample.tensors) bytes += tensor.data.bytes.size();
  return bytes;
}

Result<Tensors> Read(data::BatchMaker& maker, data::Position position, const Tensors& sizes = {}) {
  const std::atomic<bool> cancelled = false;
  INGOT_ASSIGN_OR_RETURN(data::Batch batch, maker.Make(position, cancelled, 1, sizes));
  return std::move(batch.tensors);
}

// The shortest comes first. Bad records are passed over: the run reports them in its time.
std::vector<Sample> DrawSamples(data::BatchMaker& maker) {
  std::vector<Sample> samples;
  for (int64_t i = 0; i < std::min(kMostSamplesDrawn, maker.samples_per_epoch()); ++i) {
    const Result<Tensors> tensors = Read(maker, {0, i});
    if (tensors.ok()) samples.push_back({{0, i}, *tensors});
  }
  std::ranges::stable_sort(samples, {}, BytesOf);
  return samples;
}

// Tensors of which only the shapes count: the least that hold each sample.
Tensors SizesToHold(std::span<const Sample> samples) {
  Tensors sizes = samples.front().tensors;
  for (const Sample& sample : samples) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      auto& shape = sizes[i].shape;
      if (shape.size() != sample.tensors[i].shape.size()) continue;
      std::ranges::transform(shape, sample.tensors[i].shape, shape.begin(), std::ranges::max);
    }
  }
  return sizes;
}

// A batch of `count`, which takes `samples` in turn.
Result<Tensors> MakeBatch(data::BatchMaker& maker, std::span<const Sample> samples, int64_t count,
                          const Tensors& sizes) {
  Tensors batch;
  for (int64_t i = 0; i < count; ++i) {
    INGOT_ASSIGN_OR_RETURN(const Tensors more,
                           Read(maker, samples[i % samples.size()].position, sizes));
    INGOT_ASSIGN_OR_RETURN(batch, JoinBatches(batch, Views(more)));
  }
  return batch;
}

std::vector<Trial> MakeTrials(const Trainer& trainer, data::BatchMaker& maker,
                              std::span<const Sample> samples) {
  const auto is_short = [&](const Sample& each) { return BytesOf(each) < BytesOf(samples.back()); };
  const std::span shortest =
      samples.first(std::min<size_t>(std::ranges::count_if(samples, is_short), kMostSamplesTried));
  if (shortest.empty()) return {};
  const Tensors longest = SizesToHold(samples);
  std::vector<Trial> trials;
  const auto add = [&](std::span<const Sample> some, int64_t count, bool is_in_training) {
    const Result<Tensors> shorter = MakeBatch(maker, some, count, SizesToHold(some));
    const Result<Tensors> longer = MakeBatch(maker, some, count, longest);
    if (shorter.ok() && longer.ok()) trials.push_back({*shorter, *longer, is_in_training});
  };
  const RowBounds& rows = trainer.rows();
  if (CheckBatchSize(1, rows, BatchUseOf(trainer.training(), training::kEvaluate)).ok()) {
    for (const Sample& sample : shortest) add({&sample, 1}, 1, /*is_in_training=*/false);
  }
  // Batch norm over positions takes the padding into its statistics, but only in training.
  if (!BatchUseOf(trainer.training(), training::kStep).mixing.empty())
    add(shortest, std::clamp(kSamplesInTraining, rows.min, rows.max), /*is_in_training=*/true);
  return trials;
}

// The contents of parameters, by their positions.
using Contents = std::map<size_t, std::vector<std::byte>>;

Result<Contents> CopyOut(const Trainer& trainer, Role role) {
  Contents contents;
  for (size_t position = 0; position < trainer.training().parameters.size(); ++position) {
    const manifest::Parameter& parameter = trainer.training().parameters[position];
    if (parameter.role != role) continue;
    contents[position].resize(ShareOf(trainer.bundle(), parameter).bytes());
    INGOT_RETURN_IF_ERROR(trainer.workspace().parameters().Read(position, contents[position]));
  }
  return contents;
}

Status PutBack(const Trainer& trainer, const Contents& contents) {
  for (const auto& [position, bytes] : contents)
    INGOT_RETURN_IF_ERROR(trainer.workspace().parameters().Write(position, bytes));
  return {};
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

Status PutDisturbed(const Trainer& trainer, const Contents& weights, int64_t round) {
  for (auto [position, bytes] : weights) {
    const manifest::Parameter& parameter = trainer.training().parameters[position];
    const auto disturb = parameter.type == ElementType::kF64 ? Disturb<double> : Disturb<float>;
    disturb(bytes, parameter, position * kMostRounds + round);
    INGOT_RETURN_IF_ERROR(trainer.workspace().parameters().Write(position, bytes));
  }
  return {};
}

Result<Totals> LossOf(Trainer& trainer, const Tensors& batch, bool is_in_training) {
  if (!is_in_training) return trainer.Evaluate(Views(batch), /*first=*/0);
  INGOT_ASSIGN_OR_RETURN(const Contents statistics, CopyOut(trainer, Role::kStatistic));
  Result<Totals> totals = trainer.AddGradients(Views(batch), /*first=*/0);
  INGOT_RETURN_IF_ERROR(trainer.DropBatches());
  INGOT_RETURN_IF_ERROR(PutBack(trainer, statistics));
  return totals;
}

int64_t CountRounds(const manifest::Training& training) {
  int64_t bytes = 1;
  for (const manifest::Parameter& parameter : training.parameters) {
    if (parameter.role == Role::kWeight || parameter.role == Role::kConstant)
      bytes += TensorBytes(parameter.type, parameter.shape).value_or(0);
  }
  return std::clamp(kBytesOfAllRounds / bytes, kFewestRounds, kMostRounds);
}

bool IsClose(double a, double b) { return std::abs(a - b) <= kTolerance * std::abs(a); }

// A weight that starts at zero hides the padding only until it is trained, so `weights` are
// disturbed first.
Result<std::optional<bool>> AllAgree(Trainer& trainer, std::span<const Trial> trials,
                                     const Contents& weights) {
  std::optional<bool> agree;
  for (int64_t round = CountRounds(trainer.training()); round-- > 0;) {
    INGOT_RETURN_IF_ERROR(PutDisturbed(trainer, weights, round));
    for (const auto& [shorter, longer, is_in_training] : trials) {
      INGOT_ASSIGN_OR_RETURN(const Totals a, LossOf(trainer, shorter, is_in_training));
      INGOT_ASSIGN_OR_RETURN(const Totals b, LossOf(trainer, longer, is_in_training));
      // A loss of nothing, or of NaN, would be the same whatever the model does.
      if (!std::isnormal(a.loss_sum) && !std::isnormal(b.loss_sum)) continue;
      agree = IsClose(a.loss_sum, b.loss_sum) && IsClose(a.count, b.count);
      if (!*agree) return agree;
    }
  }
  return agree;
}

}  // namespace

Result<std::optional<bool>> IgnoresPadding(Trainer& trainer, data::BatchOptions data) {
  // The files may be sorted by length.
  data.pads = data.shuffle = true;
  data.seed = 0;
  Result<data::BatchMaker> maker = data::BatchMaker::Open(std::move(data));
  INGOT_RETURN_IF_ERROR(trainer.group().Agree(maker.status(), "the opening of the data"));
  const std::vector<Trial> trials = MakeTrials(trainer, *maker, DrawSamples(*maker));
  if (trials.empty()) return std::optional<bool>();

  INGOT_ASSIGN_OR_RETURN(const Contents weights, CopyOut(trainer, Role::kWeight));
  Result<std::optional<bool>> agree = AllAgree(trainer, trials, weights);
  INGOT_RETURN_IF_ERROR(PutBack(trainer, weights));
  if (agree.status().code() == StatusCode::kBadInput) {
    return BadInput(
        "the check of padding: {}; if that is the padding's value, choose another with {}",
        agree.status().message(), Option("pad INPUT=X"));
  }
  return agree;
}

}  // namespace ingot::train
