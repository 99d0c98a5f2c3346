#include "runtime/train/loop.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "runtime/data/batches.h"
#include "runtime/train/checkpointer.h"
#include "runtime/train/facts.h"
#include "runtime/train/feed.h"
#include "runtime/train/snapshot.h"

namespace ingot::train {
namespace {

using Clock = std::chrono::steady_clock;

class Loop {
 public:
  Loop(Trainer& trainer, const Job& job, std::span<Observer* const> observers)
      : trainer_(trainer),
        group_(trainer.group()),
        state_(trainer),
        job_(job),
        observers_(observers) {}

  Result<Summary> Run() {
    INGOT_RETURN_IF_ERROR(Prepare());
    while (trainer_.steps() < steps_) {
      INGOT_ASSIGN_OR_RETURN(std::optional<data::Batch> batch, BeginStep());
      if (!batch) break;
      const int64_t epochs = summary_.epochs;
      INGOT_RETURN_IF_ERROR(Step(*std::move(batch)));
      if (summary_.epochs == epochs || trainer_.steps() == steps_) continue;
      INGOT_RETURN_IF_ERROR(KeepProgress(Evaluate()));
    }
    INGOT_RETURN_IF_ERROR(Finish());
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
    summary_.epochs = feed_.start.epoch;
    summary_.batch_size = feed_.batch_size;
    return group_.Agree(OpenFiles(), "the opening of the data");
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
    INGOT_ASSIGN_OR_RETURN(batches_, data::Batches::Open(feed_));
    steps_ = CountSteps();
    if (trainer_.steps() >= steps_) {
      Note("the checkpoint has done all the steps asked for; raise --steps or --epochs for more");
    }
    return Tell([&](Observer& observer) { return observer.Begin(trainer_.steps(), steps_); });
  }

  Status Resume() {
    INGOT_ASSIGN_OR_RETURN(
        checkpointer_, Checkpointer::Open(job_, trainer_.bundle(), state_, group_.membership()));
    std::vector<std::string> notes;
    INGOT_ASSIGN_OR_RETURN(summary_.loss, checkpointer_->Resume(feed_, notes));
    for (const std::string& note : notes) Note(note);
    if (summary_.loss) summary_.resumed_from = trainer_.steps();
    return {};
  }

  // The number of the last step.
  int64_t CountSteps() const {
    if (!feed_.epochs) return *job_.steps;
    const auto steps_for = [&](int64_t samples) -> __int128 {
      return (samples - 1) / feed_.batch_size / job_.accumulate + 1;
    };
    const int64_t samples = batches_->samples_per_epoch();
    const int64_t later_epochs = *feed_.epochs - feed_.start.epoch - 1;
    const __int128 left = later_epochs < 0 ? 0
                                           : steps_for(samples - feed_.start.sample) +
                                                 later_epochs * steps_for(samples);
    return static_cast<int64_t>(
        std::min<__int128>(trainer_.steps() + left, job_.steps.value_or(INT64_MAX)));
  }

  // The ranks' one meeting between two steps. Gives the first batch of the next step, or nothing if
  // the run is to stop.
  Result<std::optional<data::Batch>> BeginStep() {
    step_start_ = Clock::now();
    if (comm::Membership* membership = group_.membership())
      membership->SetStep(trainer_.steps() + 1);
    const bool stop = WantsToStop();
    Result<data::Batch> batch = stop ? data::Batch() : NextBatch();
    std::array<uint64_t, 2> votes = {stop, checkpointer_ && checkpointer_->IsDue()};
    INGOT_RETURN_IF_ERROR(KeepProgress(group_.Agree(batch.status(), "the start of a step", votes)));
    const auto [stops, dues] = votes;
    if (stops > 0) return std::optional<data::Batch>();
    if (dues > 0) INGOT_RETURN_IF_ERROR(checkpointer_->StartWriting());
    if (summary_.samples == 0) {
      step_start_ = Clock::now();
      summary_.input_wait = {};
    }
    return *std::move(batch);
  }

  Status Step(data::Batch batch) {
    for (int64_t taken = 1; taken < job_.accumulate && batch.next.epoch == batch.epoch; ++taken) {
      INGOT_RETURN_IF_ERROR(InStep(trainer_.Accumulate(Views(batch.tensors))));
      Result<data::Batch> next = NextBatch();
      INGOT_RETURN_IF_ERROR(group_.Agree(next.status(), "the reading of a batch"));
      batch = *std::move(next);
    }
    Hyperparameters hyperparameters = job_.hyperparameters;
    double& rate = hyperparameters.learning_rate;
    rate = job_.schedule.Rate(rate, trainer_.steps() + 1, steps_);
    const Result<Totals> totals = trainer_.Step(Views(batch.tensors), hyperparameters);
    INGOT_RETURN_IF_ERROR(InStep(totals.status()));

    const StepReport report{trainer_.steps(), batch.epoch + 1, *totals, rate,
                            Clock::now() - step_start_};
    INGOT_RETURN_IF_ERROR(Tell([&](Observer& observer) { return observer.Stepped(report); }));
    if (checkpointer_)
      INGOT_RETURN_IF_ERROR(checkpointer_->Stepped(trainer_.steps(), batch.next, totals->loss()));
    summary_.epochs = batch.next.epoch;
    summary_.loss = totals->loss();
    summary_.samples += totals->samples;
    summary_.duration += Clock::now() - step_start_;
    return {};
  }

  // The model finds a bad index or shape without knowing where the batch came from.
  Status InStep(const Status& status) const {
    if (status.code() != StatusCode::kBadInput) return status;
    return status.At(std::format("step {}", trainer_.steps() + 1));
  }

  Result<data::Batch> NextBatch() {
    const Clock::time_point start = Clock::now();
    INGOT_ASSIGN_OR_RETURN(std::optional<data::Batch> batch, batches_->Next());
    summary_.input_wait += Clock::now() - start;
    if (!batch) return Failed("the data ended before step {} of {}", trainer_.steps() + 1, steps_);
    return *std::move(batch);
  }

  Status Evaluate() {
    if (!held_out_) return {};
    summary_.evaluation.reset();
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

  // For an error between two steps, which does those before it no harm.
  Status KeepProgress(const Status& status) {
    if (status.ok() || !checkpointer_ || group_.is_abandoned()) return status;
    if (const Status saved = checkpointer_->Finish(); !saved.ok()) Note(saved.message());
    return status;
  }

  Status Finish() {
    batches_.reset();
    summary_.steps = trainer_.steps();
    summary_.stopped = trainer_.steps() < steps_;
    INGOT_RETURN_IF_ERROR(group_.Agree({}, "the end of training"));
    Status checkpointed = checkpointer_ ? checkpointer_->Finish() : Status();
    if (summary_.stopped) return checkpointed;
    // The weights may have room where the checkpoint had none.
    const Status saved = job_.save ? SaveWeights(trainer_, *job_.save) : Status();
    INGOT_RETURN_IF_ERROR(checkpointed);
    INGOT_RETURN_IF_ERROR(saved);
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
  TrainerState state_;
  const Job& job_;
  std::span<Observer* const> observers_;
  data::BatchOptions feed_;
  std::unique_ptr<Checkpointer> checkpointer_;
  std::unique_ptr<data::Batches> batches_;
  // The data of evaluation, which repeats without end.
  std::unique_ptr<data::Batches> held_out_;
  std::optional<data::Batch> next_held_out_;
  int64_t steps_ = 0;
  Clock::time_point step_start_;
  Summary summary_;
};

}  // namespace

Result<Summary> Train(Trainer& trainer, const Job& job, std::span<Observer* const> observers) {
  return Loop(trainer, job, observers).Run();
}

}  // namespace ingot::train
