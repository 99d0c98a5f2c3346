#include "runtime/train/loop.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <new>

#include "runtime/data/batches.h"
#include "runtime/train/backup.h"
#include "runtime/train/checkpointer.h"
#include "runtime/train/ending.h"
#include "runtime/train/facts.h"
#include "runtime/train/feed.h"
#include "runtime/train/own_stepper.h"
#include "runtime/train/rewinder.h"
#include "runtime/train/snapshot.h"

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
    summary_.stopped = progress_.steps < steps_;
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
    if (job_.checkpoints) INGOT_RETURN_IF_ERROR(Resume());
    trainer_.set_seed(feed_.seed);
    trainer_.set_ignored_label(job_.ignored_label);
    summary_.batch_size = feed_.batch_size;
    INGOT_RETURN_IF_ERROR(group_.Agree(OpenFiles(), "the opening of the data"));
    return job_.checkpoints || job_.save ? StartBackups() : Status();
  }

  Status StartBackups() {
    uint64_t too_large = Backup::Fits(trainer_) ? 0 : 1;
    INGOT_RETURN_IF_ERROR(group_.Agree({}, "the first backup", {&too_large, 1}));
    if (too_large == 0) {
      return rewinder_.emplace(stepper_, group_, job_, feed_, steps_).BackUp(progress_);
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
    return group_.CheckSame("their settings or data", *facts);
  }

  Status OpenFiles() {
    if (job_.save && group_.is_leader())
      INGOT_RETURN_IF_ERROR(CheckWeightsPath(trainer_, *job_.save));
    if (!job_.eval_data.empty()) {
      INGOT_ASSIGN_OR_RETURN(held_out_, data::Batches::Open(EvaluationFeed(trainer_, feed_, job_)));
      INGOT_RETURN_IF_ERROR(NextHeldOut());
    }
    INGOT_ASSIGN_OR_RETURN(const int64_t samples_per_epoch, stepper_.Open(feed_));
    steps_ = CountSteps(samples_per_epoch);
    stepper_.Begin(steps_);
    if (trainer_.steps() >= steps_) {
      Note("the checkpoint has done all the steps asked for; raise --steps or --epochs for more");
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

  // The number of the last step.
  int64_t CountSteps(int64_t samples_per_epoch) const {
    if (!feed_.epochs) return *job_.steps;
    const auto steps_for = [&](int64_t samples) -> __int128 {
      return (samples - 1) / feed_.batch_size / job_.accumulate + 1;
    };
    const int64_t later_epochs = *feed_.epochs - feed_.start.epoch - 1;
    const __int128 left = later_epochs < 0 ? 0
                                           : steps_for(samples_per_epoch - feed_.start.sample) +
                                                 later_epochs * steps_for(samples_per_epoch);
    return static_cast<int64_t>(
        std::min<__int128>(trainer_.steps() + left, job_.steps.value_or(INT64_MAX)));
  }

  Status TakeSteps() try {
    while (progress_.steps < steps_) {
      INGOT_ASSIGN_OR_RETURN(const bool goes_on, BeginStep());
      if (!goes_on) break;
      const int64_t epoch = progress_.next.epoch;
      INGOT_RETURN_IF_ERROR(Step());
      if (progress_.next.epoch == epoch || progress_.steps == steps_) continue;
      INGOT_RETURN_IF_ERROR(Evaluate());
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
    Result<bool> ready = reported_;
    if (reported_.ok()) ready = WantsToStop() ? false : stepper_.Prepare();
    std::array<uint64_t, 3> votes = {ready.ok() && !*ready, checkpointer_ && checkpointer_->IsDue(),
                                     rewinder_ && rewinder_->IsDue(progress_)};
    INGOT_RETURN_IF_ERROR(group_.Agree(ready.status(), "the start of a step", votes));
    const auto [stops, checkpoints, backups] = votes;
    if (stops > 0) return false;
    if (backups > 0) INGOT_RETURN_IF_ERROR(rewinder_->BackUp(progress_));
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

    const StepReport report{progress_.steps, taken.epoch + 1, taken.totals,
                            hyperparameters.learning_rate, Clock::now() - step_start_};
    reported_ = Tell([&](Observer& observer) { return observer.Stepped(report); });
    if (checkpointer_) INGOT_RETURN_IF_ERROR(checkpointer_->Stepped(progress_));
    summary_.loss = progress_.loss;
    summary_.samples += taken.totals.samples;
    summary_.duration += Clock::now() - step_start_;
    summary_.input_wait = stepper_.input_wait() - first_input_wait_;
    return {};
  }

  Status Evaluate() {
    if (!held_out_) return {};
    summary_.evaluation.reset();
    INGOT_RETURN_IF_ERROR(stepper_.FetchWeights());
    Totals totals;
    for (const int64_t pass = next_held_out_->epoch; next_held_out_->epoch == pass;) {
      uint64_t stops = WantsToStop() ? 1 : 0;
      INGOT_RETURN_IF_ERROR(group_.Agree({}, "the start of an evaluation", {&stops, 1}));
      if (stops > 0) return {};
      const Result<Totals> more = trainer_.Evaluate(Views(next_held_out_->tensors));
      if (!more.ok()) return more.status().At("evaluation");
      totals += *more;
      INGOT_RETURN_IF_ERROR(group_.Agree(NextHeldOut(), "the reading of a batch"));
    }
    summary_.evaluation = totals;
    return group_.Agree(
        Tell([&](Observer& observer) { return observer.Evaluated(trainer_.steps(), totals); }),
        "the end of an evaluation");
  }

  Status NextHeldOut() {
    INGOT_ASSIGN_OR_RETURN(next_held_out_, held_out_->Next());
    return {};
  }

  // Whether the weights that the steps have left are of any use.
  Status CheckOutcome() {
    checkpoint::Health& health = progress_.health;
    // No more steps will come to show whether the last losses were the data's fault.
    if (health.exploded_steps > 0 && health.IsExploded(stepper_.LossOnFirstBatch().value_or(0))) {
      health.exploded_steps = std::max(health.exploded_steps, checkpoint::Health::kStepsToDiverge);
    }
    if (!health.has_diverged()) return stepper_.CheckFinite();
    return Failed(
        "the loss is {:.3g} at step {}, up from {:.3g}, so training has diverged; lower --lr, or "
        "try --clip-norm or --warmup",
        progress_.loss, progress_.steps, health.StartingLoss());
  }

  // `cause` is OK after the last step, and if an observer has asked for the end.
  Status End(const Status& cause) {
    Ending ending(trainer_, stepper_, job_, std::move(checkpointer_),
                  rewinder_ ? &*rewinder_ : nullptr, observers_);
    if (!cause.ok() || summary_.stopped) return ending.SaveLastGood(progress_, cause);
    INGOT_RETURN_IF_ERROR(ending.SaveFinished(progress_));
    INGOT_RETURN_IF_ERROR(Evaluate());
    summary_.stopped = held_out_ && !summary_.evaluation;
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
  data::BatchOptions feed_;
  std::unique_ptr<Checkpointer> checkpointer_;
  std::optional<Rewinder> rewinder_;
  // The data of evaluation, which repeats without end.
  std::unique_ptr<data::Batches> held_out_;
  std::optional<data::Batch> next_held_out_;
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
  OwnStepper stepper(trainer, job.accumulate);
  return Train(trainer, stepper, job, observers);
}

Result<Summary> Train(Trainer& trainer, Stepper& stepper, const Job& job,
                      std::span<Observer* const> observers) {
  return Loop(trainer, stepper, job, observers).Run();
}

}  // namespace ingot::train
