#include "runtime/train/loop/evaluator.h"

#include <cmath>

#include "base/option.h"
#include "formats/manifest/training_abi.h"
#include "runtime/train/loop/facts.h"

namespace ingot::train {
namespace {

Result<double> ValueOf(Monitor::Metric metric, const Totals& totals) {
  if (totals.count == 0)
    return BadInput("no label of {} counts, so no step can be the best", Option("eval-data"));
  if (metric == Monitor::Metric::kAccuracy) return totals.accuracy().value_or(0);
  if (metric == Monitor::Metric::kAuc) {
    if (const std::optional<double> auc = totals.ranking.Auc()) return *auc;
    return BadInput("{} needs both labels in {}, and it has only one", Option("monitor auc"),
                    Option("eval-data"));
  }
  if (std::isfinite(totals.loss())) return totals.loss();
  return Failed("the loss on {} is not finite, so it cannot show the best step",
                Option("eval-data"));
}

}  // namespace

Result<Evaluator> Evaluator::Open(Trainer& trainer, const Job& job, const Feed& training,
                                  const checkpoint::Best& best) {
  Evaluator evaluator(trainer, job);
  INGOT_ASSIGN_OR_RETURN(const data::BatchOptions feed, EvaluationFeed(trainer, training, job));
  INGOT_ASSIGN_OR_RETURN(evaluator.batches_, data::Batches::Open(feed));
  INGOT_RETURN_IF_ERROR(CheckLastBatch(trainer, training::kEvaluate,
                                       evaluator.batches_->samples_per_epoch(), feed.batch_size)
                            .At(INGOT_OPTION("eval-data")));
  INGOT_RETURN_IF_ERROR(evaluator.ReadBatch());
  if (!job.monitor.is_active()) return evaluator;
  INGOT_ASSIGN_OR_RETURN(evaluator.best_.basis, EvaluationBasis(job));
  if (best.basis == evaluator.best_.basis) evaluator.best_ = best;
  return evaluator;
}

Result<std::optional<Totals>> Evaluator::Run(const std::function<bool()>& wants_to_stop) {
  comm::Group& group = trainer_->group();
  Totals totals;
  for (const int64_t pass = batch_->epoch; batch_->epoch == pass;) {
    uint64_t stops = wants_to_stop() ? 1 : 0;
    INGOT_RETURN_IF_ERROR(group.Agree({}, "the start of an evaluation", {&stops, 1}));
    if (stops > 0) return std::optional<Totals>();
    const Result<Totals> more = trainer_->Evaluate(Views(batch_->tensors), totals.samples);
    if (!more.ok()) return more.status().At("evaluation");
    totals += *more;
    INGOT_RETURN_IF_ERROR(group.Agree(ReadBatch(), "the reading of a batch"));
  }
  return std::optional(totals);
}

Result<bool> Evaluator::Judge(const Totals& totals, bool is_due) {
  const Monitor& monitor = job_->monitor;
  if (!monitor.is_active() || best_.last_evaluated_step == trainer_->steps()) return false;
  // Only the leader has all that a metric may need.
  const Result<double> value =
      trainer_->group().is_leader() ? ValueOf(monitor.metric, totals) : 0.0;
  const bool is_lower_better = monitor.metric == Monitor::Metric::kLoss;
  const bool is_better =
      value.ok() &&
      (best_.step == 0 || (is_lower_better ? *value < best_.value : *value > best_.value));
  uint64_t improves = trainer_->group().is_leader() && is_better ? 1 : 0;
  INGOT_RETURN_IF_ERROR(
      trainer_->group().Agree(value.status(), "the comparison of evaluations", {&improves, 1}));
  best_.last_evaluated_step = trainer_->steps();
  if (improves == 0) {
    best_.evaluations_since += is_due ? 1 : 0;
    return false;
  }
  best_.step = trainer_->steps();
  best_.value = *value;
  best_.evaluations_since = 0;
  return true;
}

Status Evaluator::ReadBatch() {
  INGOT_ASSIGN_OR_RETURN(batch_, batches_->Next());
  return {};
}

}  // namespace ingot::train
