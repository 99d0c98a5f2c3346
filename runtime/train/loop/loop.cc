#include "runtime/train/loop/loop.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <new>

#include "base/option.h"
#include "formats/manifest/training_abi.h"
#include "runtime/train/feed/feed.h"
#include "runtime/train/loop/checkpointer.h"
#include "runtime/train/loop/ending.h"
#include "runtime/train/loop/evaluator.h"
#include "runtime/train/loop/facts.h"
#include "runtime/train/loop/local_stepper.h"
#include "runtime/train/loop/rollback.h"
#include "runtime/train/state/backup.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::train {
namespace {

using Clock = std::chrono::steady_clock;

class Loop {
 public:
  Loop(Trainer& trainer, Stepper& stepper, const Job& job, std::span<Observer* const> observers)
      : trainer_(trainer),
        group_(trainer.group()),
        stepper_(stepper),
        job_(job),
        observers_(observers) {}

  Result<Summary> Run() {
    INGOT_RETURN_IF_ERROR(Prepare());
    Status status = TakeSteps();
    stepper_.End();
    summary_.steps = progress_.steps;
    summary_.epochs = progress_.next.epoch;
    summary_.ran_out_of_patience = progress_.steps < steps_ && IsOutOfPatience();
    summary_.stopped = progress_.steps < steps_ && !summary_.ran_out_of_patience;
    if (status.ok()) status = CheckOutcome();
    INGOT_RETURN_IF_ERROR(End(status));
    return summary_;
  }

 private:
  // Whatever can be found wrong without training is found here.
  Status Prepare() {
    INGOT_ASSIGN_OR_RETURN(feed_, TrainingFeed(trainer_, job_));
    feed_.seed = job_.seed.value_or(0);
    INGOT_RETURN_IF_ERROR(CompareJobs());
    trainer_.set_ignored_label(job_.ignored_label);
    INGOT_RETURN_IF_ERROR(PlanPadding(trainer_, job_, feed_));
    for (const std::string& note : feed_.notes) Note(note);
    if (job_.checkpoints) INGOT_RETURN_IF_ERROR(Resume());
    trainer_.set_seed(feed_.seed);
    summary_.batch_size = feed_.batch_size;
    summary_.class_names = feed_.class_names;
    INGOT_RETURN_IF_ERROR(group_.Agree(OpenFiles(), "the opening of the data"));
    return job_.checkpoints || job_.save ? StartBackups() : Status();
  }

  Status StartBackups() {
    uint64_t too_large = Backup::Fits(trainer_) ? 0 : 1;
    INGOT_RETURN_IF_ERROR(group_.Agree({}, "the first backup", {&too_large, 1}));
    if (too_large == 0) {
      rollback_.emplace(stepper_, group_, job_, feed_, progress_.steps, steps_);
      return rollback_->BackUp(progress_);
    }
    Note(
        "memory is too short for a backup, so a step that fails loses those since the last "
        "checkpoint");
    return {};
  }

  Status CompareJobs() {
    if (group_.size() == 1) return {};
    const Result<checkpoint::Facts> facts = JobFacts(trainer_.bundle(), job_, feed_);
    INGOT_RETURN_IF_ERROR(group_.Agree(facts.status(), "the search for the data"));
    return group_.CheckSame("their settings or data", WithFactNames(*facts));
  }

  Status OpenFiles() {
    for (const std::optional<std::string>& path : {job_.save, job_.monitor.save}) {
      if (path && group_.is_leader()) INGOT_RETURN_IF_ERROR(CheckWeightsPath(trainer_, *path));
    }
    if (!job_.eval_data.empty()) {
      const checkpoint::Best best = checkpointer_ ? checkpointer_->best() : checkpoint::Best();
      INGOT_ASSIGN_OR_RETURN(evaluator_, Evaluator::Open(trainer_, job_, feed_, best));
      summary_.best = evaluator_->best();
    }
    if (std::error_code absent; summary_.best.step > 0 && job_.monitor.save &&
                                !std::filesystem::exists(*job_.monitor.save, absent)) {
      Note(
          std::format("the best step so far is {}, from an earlier run, so '{}' is written only if "
                      "a later one is better",
                      summary_.best.step, *job_.monitor.save));
    }
    if (checkpointer_) checkpointer_->set_best(summary_.best);
    INGOT_ASSIGN_OR_RETURN(const int64_t samples_per_epoch, stepper_.Open(feed_));
    steps_ = CountSteps(samples_per_epoch);
    if (steps_ - trainer_.steps() >= StepsFor(samples_per_epoch - feed_.start.sample)) {
      INGOT_RETURN_IF_ERROR(
          CheckLastBatch(trainer_, training::kStep, samples_per_epoch, feed_.batch_size));
    }
    stepper_.Begin(steps_);
    if (trainer_.steps() >= steps_) {
      Note(std::format("the checkpoint has done all the steps asked for; raise {} or {} for more",
                       Option("steps"), Option("epochs")));
    }
    return Tell([&](Observer& observer) { return observer.Begin(trainer_.steps(), steps_); });
  }

  Status Resume() {
    INGOT_ASSIGN_OR_RETURN(
        checkpointer_,
        Checkpointer::Open(job_, trainer_.bundle(), stepper_.state(), group_.membership()));
    std::vector<std::string> notes;
    INGOT_ASSIGN_OR_RETURN(const std::optional<Progress> resumed,
                           checkpointer_->Resume(feed_, notes));
    for (const std::string& note : notes) Note(note);
    if (!resumed) return {};
    progress_ = *resumed;
    summary_.resumed_from = progress_.steps;
    summary_.loss = progress_.loss;
    return {};
  }

  int64_t StepsFor(int64_t samples) const {
    return (samples - 1) / feed_.batch_size / feed_.batches_per_step + 1;
  }

  // The number of the last step.
  int64_t CountSteps(int64_t samples_per_epoch) const {
    if (!feed_.epochs) return *job_.steps;
    const int64_t later_epochs = *feed_.epochs - feed_.start.epoch - 1;
    const __int128 left = later_epochs < 0
                              ? 0
                              : StepsFor(samples_per_epoch - feed_.start.sample) +
                                    __int128{later_epochs} * StepsFor(samples_per_epoch);
    return static_cast<int64_t>(
        std::min<__int128>(trainer_.steps() + left, job_.steps.value_or(INT64_MAX)));
  }

  Status TakeSteps() try {
    // The run that wrote the checkpoint may have ended before it had recorded that step's result.
    if (evaluator_ && progress_.steps > 0 && progress_.steps < steps_ &&
        summary_.best.last_evaluated_step != progress_.steps) {
      const bool is_due = evaluator_->IsDue(progress_.steps, progress_.next.sample == 0);
      if (is_due || job_.monitor.is_active()) INGOT_RETURN_IF_ERROR(Evaluate(is_due));
    }
    while (progress_.steps < steps_ && !IsOutOfPatience()) {
      INGOT_ASSIGN_OR_RETURN(const bool goes_on, BeginStep());
      if (!goes_on) break;
      INGOT_RETURN_IF_ERROR(Step());
    }
    return group_.Agree(reported_, "the end of training");
  } catch (const std::bad_alloc&) {
    const Status status = Failed("out of memory");
    group_.Abandon(status);
    return status;
  }

  // The ranks' one meeting between two steps. Gives false if the run is to stop.
  Result<bool> BeginStep() {
    step_start_ = Clock::now();
    if (comm::Membership* membership = group_.membership())
      membership->SetStep(trainer_.steps() + 1);
    const Result<bool> ready = !reported_.ok() ? reported_
                               : WantsToStop() ? false
                                               : stepper_.Prepare();
    std::array<uint64_t, 3> votes = {ready.ok() && !*ready, checkpointer_ && checkpointer_->IsDue(),
                                     rollback_ && rollback_->IsDue(progress_)};
    INGOT_RETURN_IF_ERROR(group_.Agree(ready.status(), "the start of a step", votes));
    const auto [stops, checkpoints, backups] = votes;
    if (stops > 0) return false;
    if (backups > 0) INGOT_RETURN_IF_ERROR(rollback_->BackUp(progress_));
    if (checkpoints > 0) INGOT_RETURN_IF_ERROR(checkpointer_->StartWriting(progress_));
    if (summary_.samples == 0) {
      step_start_ = Clock::now();
      first_input_wait_ = stepper_.input_wait();
    }
    return true;
  }

  Status Step() {
    const Hyperparameters hyperparameters = job_.HyperparametersOf(progress_.steps + 1, steps_);
    INGOT_ASSIGN_OR_RETURN(const TakenStep taken, stepper_.Step(hyperparameters));
    progress_.AddStep(taken.totals.loss(), taken.next);

    // The last evaluation waits until the weights are safe.
    const bool is_last = progress_.steps == steps_;
    const bool is_due = evaluator_ && !is_last &&
                        evaluator_->IsDue(progress_.steps, taken.next.epoch != taken.epoch);
    const StepReport report{progress_.steps,
                            taken.epoch + 1,
                            taken.totals,
                            hyperparameters.learning_rate,
                            Clock::now() - step_start_,
                            is_due || (evaluator_ && is_last)};
    reported_ = Tell([&](Observer& observer) { return observer.Stepped(report); });
    summary_.loss = progress_.loss;
    summary_.samples += taken.totals.samples;
    summary_.input_wait = stepper_.input_wait() - first_input_wait_;
    summary_.duration += Clock::now() - step_start_;
    if (is_due) INGOT_RETURN_IF_ERROR(Evaluate(/*is_due=*/true));

    const Clock::time_point start = Clock::now();
    if (checkpointer_) INGOT_RETURN_IF_ERROR(checkpointer_->Stepped(progress_));
    summary_.duration += Clock::now() - start;
    return {};
  }

  Status Evaluate(bool is_due) {
    INGOT_RETURN_IF_ERROR(stepper_.FetchWeights());
    INGOT_ASSIGN_OR_RETURN(summary_.evaluation, evaluator_->Run([&] { return WantsToStop(); }));
    if (!summary_.evaluation) return {};
    const Totals& totals = *summary_.evaluation;
    INGOT_RETURN_IF_ERROR(group_.Agree(
        Tell([&](Observer& observer) { return observer.Evaluated(trainer_.steps(), totals); }),
        "the end of an evaluation"));
    INGOT_ASSIGN_OR_RETURN(const bool is_best, evaluator_->Judge(totals, is_due));
    if (is_best && job_.monitor.save)
      INGOT_RETURN_IF_ERROR(SaveWeights(trainer_, *job_.monitor.save));
    summary_.best = evaluator_->best();
    if (!checkpointer_) return {};
    checkpointer_->set_best(summary_.best);
    return is_best && job_.monitor.keeps_checkpoint ? checkpointer_->StartWriting(progress_)
                                                    : Status();
  }

  bool IsOutOfPatience() const { return evaluator_ && evaluator_->is_out_of_patience(); }

  // Whether the weights that the steps have left are of any use.
  Status CheckOutcome() {
    checkpoint::Health& health = progress_.health;
    // No more steps will come to show whether the last losses were the data's fault.
    if (health.exploded_steps > 0 && health.IsExploded(stepper_.LossOnFirstBatch().value_or(0))) {
      health.exploded_steps = std::max(health.exploded_steps, checkpoint::Health::kStepsToDiverge);
    }
    if (!health.has_diverged()) return stepper_.CheckFinite();
    return Failed(
        "the loss is {:.3g} at step {}, up from {:.3g}, so training has diverged; lower {}, or try "
        "{} or {}",
        progress_.loss, progress_.steps, health.StartingLoss(), Option("lr"), Option("clip-norm"),
        Option("warmup"));
  }

  // `cause` is OK after the last step, and if an observer has asked for the end.
  Status End(const Status& cause) {
    Ending ending(trainer_, stepper_, job_, std::move(checkpointer_),
                  rollback_ ? &*rollback_ : nullptr, observers_);
    if (!cause.ok() || summary_.stopped) return ending.SaveLastGood(progress_, cause);
    INGOT_RETURN_IF_ERROR(ending.SaveFinished(progress_));
    if (!evaluator_ || (summary_.ran_out_of_patience && summary_.evaluation)) return {};
    INGOT_RETURN_IF_ERROR(Evaluate(/*is_due=*/false));
    summary_.stopped = !summary_.evaluation;
    return {};
  }

  template <typename Event>
  Status Tell(const Event& event) const {
    for (Observer* observer : observers_) INGOT_RETURN_IF_ERROR(event(*observer));
    return {};
  }

  void Note(std::string_view text) const {
    for (Observer* observer : observers_) observer->Note(text);
  }

  bool WantsToStop() const { return std::ranges::any_of(observers_, &Observer::WantsToStop); }

  Trainer& trainer_;
  comm::Group& group_;
  Stepper& stepper_;
  const Job& job_;
  std::span<Observer* const> observers_;
  Feed feed_;
  std::unique_ptr<Checkpointer> checkpointer_;
  std::optional<Rollback> rollback_;
  std::optional<Evaluator> evaluator_;
  int64_t steps_ = 0;
  Progress progress_;
  // How the observers took the last step. The other ranks learn of it when they next meet.
  Status reported_;
  Clock::time_point step_start_;
  Seconds first_input_wait_{};
  Summary summary_;
};

}  // namespace

Result<Summary> Train(Trainer& trainer, const Job& job, std::span<Observer* const> observers) {
  LocalStepper stepper(trainer);
  return Train(trainer, stepper, job, observers);
}

Result<Summary> Train(Trainer& trainer, Stepper& stepper, const Job& job,
                      std::span<Observer* const> observers) {
  return Loop(trainer, stepper, job, observers).Run();
}

}  // namespace ingot::train
