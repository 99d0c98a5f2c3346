#include "runtime/train/trainer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/hash.h"
#include "base/option.h"
#include "formats/manifest/training_abi.h"
#include "runtime/execution/binding.h"
#include "runtime/train/labels.h"

namespace ingot::train {
namespace {

// `sample` counts from the start of the step.
int64_t SeedOfCall(uint64_t seed, uint64_t step, uint64_t sample) {
  const std::array words = {seed, step, sample};
  return static_cast<int64_t>(Hash(std::as_bytes(std::span(words))).low >> 1);
}

Result<int64_t> CountSamples(std::span<const TensorView> batch) {
  if (batch.empty()) return BadInput("a batch needs at least one input");
  for (const TensorView& tensor : batch) {
    INGOT_RETURN_IF_ERROR(CheckDataSize(tensor.type, tensor.shape, tensor.data.size())
                              .At(std::format("input '{}'", tensor.name)));
    if (tensor.shape.empty() || tensor.shape[0] != batch[0].shape[0]) {
      return BadInput(
          "input '{}' is {}, and all of a batch must have the same samples along axis 0",
          tensor.name, TypeText(tensor.type, tensor.shape));
    }
  }
  if (batch[0].shape[0] == 0) return BadInput("a batch needs at least one sample");
  return batch[0].shape[0];
}

std::optional<double> FindScalar(std::span<const TensorView> outputs, std::string_view name) {
  const auto output = std::ranges::find(outputs, name, &TensorView::name);
  float value = 0;
  if (output == outputs.end() || output->data.size() != sizeof(value)) return std::nullopt;
  std::memcpy(&value, output->data.data(), sizeof(value));
  return value;
}

// Only the leader of several ranks has the scores.
Ranking RankScores(std::span<const TensorView> outputs, int64_t samples) {
  const auto scores = std::ranges::find(outputs, training::kScores, &TensorView::name);
  const auto positives = std::ranges::find(outputs, training::kPositives, &TensorView::name);
  Ranking ranking;
  if (scores == outputs.end() || positives == outputs.end() || positives->data.empty() ||
      positives->shape.empty() || scores->data.size() != sizeof(float) * positives->data.size()) {
    return ranking;
  }
  const size_t count =
      positives->data.size() / positives->shape[0] * std::min(samples, positives->shape[0]);
  ranking.Add({reinterpret_cast<const float*>(scores->data.data()), count},
              {reinterpret_cast<const uint8_t*>(positives->data.data()), count});
  return ranking;
}

}  // namespace

Totals& Totals::operator+=(const Totals& other) {
  samples += other.samples;
  loss_sum += other.loss_sum;
  count += other.count;
  predictions += other.predictions;
  ranking += other.ranking;
  if (other.correct) correct = correct.value_or(0) + *other.correct;
  return *this;
}

std::optional<double> Totals::accuracy() const {
  return correct && predictions > 0 ? std::optional(*correct / predictions) : std::nullopt;
}

Result<Trainer> Trainer::Create(std::shared_ptr<Workspace> workspace) {
  const Model& model = workspace->model();
  if (!model.bundle().manifest().training) {
    return BadInput("the bundle is for inference; to train the model, compile it with {} and {}",
                    Option("loss"), Option("optimizer"));
  }
  INGOT_ASSIGN_OR_RETURN(const manifest::EntryPoint* step,
                         FindEntryPoint(model.program(), training::kStep));
  INGOT_ASSIGN_OR_RETURN(const RowBounds rows, FindRowBounds(*step));
  return Trainer(std::move(workspace), *step, rows);
}

Status Trainer::Accumulate(std::span<const TensorView> batch) {
  if (!separates_batches_ && !BatchUseOf(training(), training::kStep).mixing.empty()) {
    INGOT_RETURN_IF_ERROR(CountSamples(batch).status());
    INGOT_ASSIGN_OR_RETURN(held_, JoinBatches(held_, batch));
    return {};
  }
  INGOT_ASSIGN_OR_RETURN(const Totals totals, AddGradients(batch, accumulated_.samples));
  accumulated_ += totals;
  return {};
}

Result<Totals> Trainer::Step(std::span<const TensorView> batch,
                             const Hyperparameters& hyperparameters) {
  added_.hyperparameters = hyperparameters;
  added_.step = steps_ + 1;
  if (held_.empty()) return StepOn(batch);
  INGOT_RETURN_IF_ERROR(CountSamples(batch).status());
  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> whole, JoinBatches(held_, batch));
  // What is held may be at fault, so from here on an error drops it.
  held_.clear();
  ++runs_;
  return StepOn(Views(whole));
}

Result<Totals> Trainer::StepOn(std::span<const TensorView> batch) {
  INGOT_ASSIGN_OR_RETURN(const int64_t samples, CountSamples(batch));
  if (accumulated_.samples == 0 && samples <= rows_.max &&
      std::isinf(added_.hyperparameters.clip_norm)) {
    INGOT_ASSIGN_OR_RETURN(accumulated_, CallOnBatch(training::kStep, batch));
  } else {
    INGOT_ASSIGN_OR_RETURN(const Totals last, AddGradients(batch, accumulated_.samples));
    accumulated_ += last;
    INGOT_RETURN_IF_ERROR(Call(training::kApply, {}).status());
  }
  Totals totals = std::exchange(accumulated_, {});
  INGOT_RETURN_IF_ERROR(CountStep(totals));
  return totals;
}

Status Trainer::DropBatches() {
  accumulated_ = {};
  held_.clear();
  // The sums take no memory until they are first used.
  if (!contexts_.contains(training::kGradients)) return {};
  for (size_t position = 0; position < training().parameters.size(); ++position) {
    if (training().parameters[position].role != manifest::Parameter::Role::kGradient) continue;
    INGOT_ASSIGN_OR_RETURN(const auto sum, workspace_->parameters().Place(position));
    if (!sum.empty()) INGOT_RETURN_IF_ERROR(workspace_->device().Zero(sum));
  }
  return {};
}

void Trainer::CloseContexts() {
  for (auto& [entry_point, context] : contexts_) context.reset();
}

Result<Totals> Trainer::AddGradients(std::span<const TensorView> batch, int64_t first) {
  return CallOnBatch(training::kGradients, batch, first);
}

Status Trainer::CountStep(const Totals& totals) {
  if (!std::isfinite(totals.loss_sum)) {
    return Failed(
        "the loss is {} at step {}; lower {}, try {} or {}, or look for such values in the data",
        std::isnan(totals.loss_sum) ? "NaN" : "infinite", steps_ + 1, Option("lr"),
        Option("clip-norm"), Option("warmup"));
  }
  ++steps_;
  evaluated_ = 0;
  return {};
}

Result<Totals> Trainer::Evaluate(std::span<const TensorView> batch, std::optional<int64_t> first) {
  if (first) return CallOnBatch(training::kEvaluate, batch, *first);
  INGOT_ASSIGN_OR_RETURN(Totals totals, CallOnBatch(training::kEvaluate, batch, evaluated_));
  evaluated_ += totals.samples;
  return totals;
}

Result<Totals> Trainer::CallOnBatch(std::string_view entry_point, std::span<const TensorView> batch,
                                    int64_t first) {
  INGOT_ASSIGN_OR_RETURN(const int64_t samples, CountSamples(batch));
  const manifest::BatchUse use = BatchUseOf(training(), entry_point);
  INGOT_RETURN_IF_ERROR(CheckBatchSize(samples, rows_, use));
  INGOT_RETURN_IF_ERROR(CheckClassAxis(batch, training()));
  // The calls of a batch that may be split share one seed, and each sample has its own bits.
  const bool shares_seed = training().in_training && use.mixing.empty();
  const int64_t most = rows_.piece_size(samples);
  Totals totals;
  while (totals.samples < samples) {
    const int64_t begin = totals.samples;
    added_.samples = std::min(most, samples - begin);
    added_.first_sample = first + begin;
    added_.seed = SeedOfCall(seed_, steps_, shares_seed ? 0 : first + begin);
    std::vector<Tensor> piece;
    for (const TensorView& tensor : batch) {
      INGOT_ASSIGN_OR_RETURN(piece.emplace_back(),
                             TakeRows(tensor, begin, begin + added_.samples, rows_.min));
    }
    INGOT_RETURN_IF_ERROR(
        CompleteLabels(piece, training(), *step_entry_point_, added_.ignored_label));
    INGOT_ASSIGN_OR_RETURN(const Totals more, Call(entry_point, piece));
    totals += more;
  }
  return totals;
}

Result<Totals> Trainer::Call(std::string_view entry_point, std::span<const Tensor> tensors) {
  std::unique_ptr<Context>& context = contexts_[entry_point];
  if (context == nullptr) {
    Result<std::unique_ptr<Context>> created = Context::Create(workspace_, entry_point);
    if (!created.ok()) group().Abandon(created.status());
    INGOT_ASSIGN_OR_RETURN(context, std::move(created));
  }
  std::vector<TensorView> inputs = Views(tensors);
  added_.AppendTo(inputs, context->entry_point(), bundle().manifest());
  const Result<std::span<const TensorView>> ran = context->Run(inputs);
  if (ran.ok() || Binding(context->entry_point(), group().rank()).Bind(inputs, {}).ok()) ++runs_;
  INGOT_ASSIGN_OR_RETURN(const std::span<const TensorView> outputs, ran);
  const double count = FindScalar(outputs, training::kCount).value_or(0);
  return Totals{.samples = added_.samples,
                .loss_sum = FindScalar(outputs, training::kLossSum).value_or(0),
                .count = count,
                .predictions = FindScalar(outputs, training::kPredictions).value_or(count),
                .correct = FindScalar(outputs, training::kCorrect),
                .ranking = RankScores(outputs, added_.samples)};
}

}  // namespace ingot::train
