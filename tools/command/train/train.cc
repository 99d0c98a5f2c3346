// `ingot train`: a training run, as seen from a terminal or a script.

#include "tools/command/train/train.h"

#include <cmath>
#include <functional>
#include <future>
#include <memory>

#include "base/option.h"
#include "base/system/limits.h"
#include "base/text/events.h"
#include "base/text/join.h"
#include "base/text/printable.h"
#include "base/text/progress.h"
#include "base/text/units.h"
#include "runtime/train/logs/event_file.h"
#include "runtime/train/logs/step_log.h"
#include "runtime/train/loop/loop.h"
#include "runtime/train/servers/roles.h"
#include "tools/command/flags.h"
#include "tools/command/ranks/last_save.h"
#include "tools/command/ranks/stop_signals.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

using train::Summary;
using train::Totals;

std::string EvaluationText(const Totals& totals) {
  const std::optional<double> accuracy = totals.accuracy();
  const std::optional<double> auc = totals.ranking.Auc();
  return std::format("loss {:.5g}{}{} on {}", totals.loss(),
                     accuracy ? std::format(", accuracy {:.2f}%", 100 * *accuracy) : "",
                     auc ? std::format(", AUC {:.4f}", *auc) : "",
                     FormatCount(totals.samples, "sample"));
}

// Stops the run on a signal, and learns what it has saved.
class StopObserver final : public train::Observer {
 public:
  bool WantsToStop() override { return !StopSignal().empty(); }
  void Saved(std::string_view where) override { where_ = where; }
  Status Stepped(const train::StepReport&) override {
    has_stepped_ = true;
    return {};
  }
  void Stranded(const LastSave& save) override { last_save_ = save; }

  // Empty unless the run is stranded. The save keeps the trainer alive, which it needs.
  LastSave MakeLastSave(const std::shared_ptr<train::Trainer>& trainer) const {
    if (!last_save_) return {};
    return [save = last_save_, otherwise = WhereSaved(), trainer] {
      const std::string where = save();
      return where.empty() ? otherwise : where;
    };
  }

  Status WithWhereSaved(const Status& error, const train::Job& job) const {
    const std::string where = job.checkpoints || job.save ? WhereSaved() : "";
    if (where.empty() || last_save_) return error;
    return {error.code(), std::format("{}; {}", error.message(), where)};
  }

 private:
  std::string WhereSaved() const {
    return where_.empty() && has_stepped_ ? "no step could be saved" : where_;
  }

  std::string where_;
  bool has_stepped_ = false;
  LastSave last_save_;
};

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Standard error, or the events of a program that listens.
class Console final : public train::Observer {
 public:
  void Note(std::string_view text) override {
    if (bar_) bar_->Erase();
    PrintNote(text);
  }

  Status Begin(int64_t done, int64_t steps) override {
    steps_ = steps;
    bar_.emplace("train", steps);
    return {};
  }

  Status Stepped(const train::StepReport& report) override {
    if (EventDescriptor() >= 0) {
      Send("progress", report.step,
           {{"epoch", report.epoch},
            {"loss", report.totals.loss()},
            {"learning_rate", report.learning_rate}});
      return {};
    }
    // The bar shows means over about this many of the last steps, which hold still enough to read.
    constexpr double kSteps = 20;
    const auto add = [](double& sum, double value) { sum += value - sum / kSteps; };
    add(loss_sum_, report.totals.loss_sum);
    add(count_, report.totals.count);
    add(samples_, static_cast<double>(report.totals.samples));
    add(seconds_, report.duration.count());
    bar_->Update(report.step,
                 std::format("epoch {}, loss {:.4g}, {:.0f} samples/s", report.epoch,
                             count_ > 0 ? loss_sum_ / count_ : 0, samples_ / seconds_));
    return {};
  }

  Status Evaluated(int64_t step, const Totals& totals) override {
    if (bar_) bar_->Erase();
    PrintMessage(std::format("evaluation after step {}: {}", step, EvaluationText(totals)));
    Send("evaluation", step,
         {{"loss", totals.loss()},
          {"accuracy", OrNull(totals.accuracy())},
          {"auc", OrNull(totals.ranking.Auc())}});
    if (!std::isfinite(totals.loss())) {
      PrintWarning(std::format("the evaluation's loss is not finite; look for such values in {}",
                               Option("eval-data")));
    }
    return {};
  }

 private:
  void Send(std::string_view event, int64_t step, const Json& metrics) const {
    SendEvent({{"event", event}, {"done", step}, {"total", steps_}, {"metrics", metrics}});
  }

  int64_t steps_ = 0;
  std::optional<ProgressBar> bar_;
  double loss_sum_ = 0;
  double count_ = 0;
  double samples_ = 0;
  double seconds_ = 0;
};

double PerSecond(const Summary& summary, double amount) {
  return summary.samples > 0 ? amount / summary.duration.count() : 0;
}

Json SummaryJson(const Summary& summary, const Workspace& workspace) {
  const std::optional<Totals>& evaluation = summary.evaluation;
  return {{"steps", summary.steps},
          {"epochs", summary.epochs},
          {"resumed_from", OrNull(summary.resumed_from)},
          {"batch_size", summary.batch_size},
          {"loss", OrNull(summary.loss)},
          {"eval_loss", evaluation ? Json(evaluation->loss()) : Json()},
          {"eval_accuracy", evaluation ? OrNull(evaluation->accuracy()) : Json()},
          {"eval_auc", evaluation ? OrNull(evaluation->ranking.Auc()) : Json()},
          {"eval_samples", evaluation ? evaluation->samples : 0},
          {"best_step", summary.best.step > 0 ? Json(summary.best.step) : Json()},
          {"best_value", summary.best.step > 0 ? Json(summary.best.value) : Json()},
          {"stopped_early", summary.ran_out_of_patience},
          {"classes", summary.class_names},
          {"samples", summary.samples},
          {"seconds", summary.duration.count()},
          {"samples_per_second", PerSecond(summary, static_cast<double>(summary.samples))},
          {"input_wait_fraction", PerSecond(summary, summary.input_wait.count())},
          {"peak_rss_bytes", PeakResidentBytes()},
          {"devices", workspace.group().size()},
          {"threads", workspace.device().threads()},
          {"target", workspace.model().program().target},
          {"device", workspace.model().loaded().device_name()}};
}

std::string SummaryText(const Summary& summary, const train::Monitor& monitor) {
  std::vector<TableRow> rows = {
      {"trained", std::format("{}, {}", FormatCount(summary.steps, "step"),
                              FormatCount(summary.epochs, "whole epoch"))}};
  if (summary.loss) rows.push_back({"loss", std::format("{:.5g} in the last step", *summary.loss)});
  if (summary.evaluation) rows.push_back({"evaluation", EvaluationText(*summary.evaluation)});
  if (const checkpoint::Best& best = summary.best; best.step > 0) {
    rows.push_back({"best", std::format("{} {:.5g} after step {}", monitor.metric_name(),
                                        best.value, best.step)});
  }
  if (summary.ran_out_of_patience) {
    rows.push_back(
        {"stopped", std::format("after {} without a new best",
                                FormatCount(summary.best.evaluations_since, "evaluation"))});
  }
  if (!summary.class_names.empty()) rows.push_back({"classes", QuoteFirstFew(summary.class_names)});
  if (summary.samples > 0) {
    rows.push_back({"speed", std::format("{:.1f} samples/s for {}, {:.1f}% of it waiting for input",
                                         PerSecond(summary, static_cast<double>(summary.samples)),
                                         FormatDuration(summary.duration),
                                         100 * PerSecond(summary, summary.input_wait.count()))});
  }
  return TableText(rows, "<<");
}

Status Stopped(const Summary& summary, const train::Job& job) {
  const std::string_view cause = StopSignal().empty() ? "a signal to another rank" : StopSignal();
  const std::string loss = job.checkpoints || job.save
                               ? ""
                               : std::format("; with no {} or {}, nothing is saved",
                                             Option("checkpoint-dir"), Option("save"));
  return {StatusCode::kDeadline,
          std::format("stopped by {} after step {}{}", cause, summary.steps, loss)};
}

Result<train::Trainer> OpenTrainer(const TrainFlags& flags, Bundle bundle, const job::Rank& rank) {
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace,
                         OpenWorkspace(flags.run, std::move(bundle), rank));
  Result<train::Trainer> trainer = train::Trainer::Create(workspace);
  if (!trainer.ok()) return trainer.status().At(std::format("cannot train '{}'", flags.run.bundle));
  return trainer;
}

// Gives `run` the job and the observers that the flags ask for, and reports how it went.
Result<std::string> Observe(
    const TrainFlags& flags, const train::Trainer& trainer, int cpus, Console& console,
    StopObserver& stop_observer,
    const std::function<Result<Summary>(const train::Job&, std::span<train::Observer* const>)>&
        run) {
  INGOT_ASSIGN_OR_RETURN(train::Job job, MakeJob(flags, trainer.training()));
  INGOT_RETURN_IF_ERROR(CheckOutputs(flags));
  job.reader_threads = cpus;

  std::optional<train::EventFile> events;
  std::optional<train::StepLog> log;
  std::vector<train::Observer*> observers = {&stop_observer};
  if (trainer.group().is_leader()) {
    observers.push_back(&console);
    if (flags.tensorboard) observers.push_back(&events.emplace(*flags.tensorboard));
    if (flags.log) observers.push_back(&log.emplace(*flags.log));
  }

  const Result<Summary> summary = run(job, observers);
  if (!summary.ok()) return stop_observer.WithWhereSaved(summary.status(), job);
  if (summary->stopped) return stop_observer.WithWhereSaved(Stopped(*summary, job), job);
  return flags.run.json ? JsonText(SummaryJson(*summary, trainer.workspace()))
                        : SummaryText(*summary, job.monitor);
}

Result<std::string> TrainRank(const TrainFlags& flags, Bundle bundle, const job::Rank& rank) {
  INGOT_ASSIGN_OR_RETURN(train::Trainer opened, OpenTrainer(flags, std::move(bundle), rank));
  const auto trainer = std::make_shared<train::Trainer>(std::move(opened));
  std::promise<LastSave> last_save;
  ExpectLastSave(last_save.get_future());
  Console console;
  StopObserver stop_observer;
  Result<std::string> text = Observe(
      flags, *trainer, rank.cpus, console, stop_observer,
      [&](const auto& job, auto observers) { return train::Train(*trainer, job, observers); });
  last_save.set_value(stop_observer.MakeLastSave(trainer));
  return text;
}

Result<std::string> TrainWithServers(const TrainFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(auto options, MakeServerOptions(flags.servers, flags.run.cluster));
  Console console;
  options.note = std::bind_front(&Console::Note, &console);
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, OpenBundle(flags.run));
  if (const int64_t devices = bundle.mesh().ranks(); devices > 1) {
    return BadInput("{} takes a bundle for one device, and '{}' is compiled for {}",
                    Option("servers"), flags.run.bundle, devices);
  }
  const job::Rank alone = {.cpus = AvailableCpus()};
  INGOT_ASSIGN_OR_RETURN(train::Trainer trainer, OpenTrainer(flags, std::move(bundle), alone));

  const std::optional<int64_t> index = flags.servers.index;
  if (index == 0) {
    StopObserver stop_observer;
    return Observe(flags, trainer, alone.cpus, console, stop_observer,
                   [&](const auto& job, auto observers) {
                     return train::servers::BeChief(options, trainer, job, observers);
                   });
  }
  if (index) {
    INGOT_ASSIGN_OR_RETURN(const uint64_t bytes,
                           train::servers::BeServer(options, *index, trainer));
    if (!flags.run.json) return std::format("held {} of the job's state\n", FormatSize(bytes));
    return JsonText({{"state_bytes", bytes}, {"peak_rss_bytes", PeakResidentBytes()}});
  }
  INGOT_ASSIGN_OR_RETURN(const train::Job job, MakeJob(flags, trainer.training()));
  INGOT_ASSIGN_OR_RETURN(const int64_t samples, train::servers::BeWorker(options, trainer, job));
  if (!flags.run.json) return std::format("worked on {}\n", FormatCount(samples, "sample"));
  return JsonText({{"samples", samples}, {"peak_rss_bytes", PeakResidentBytes()}});
}

}  // namespace

Result<std::string> Train(TrainFlags flags) {
  INGOT_ASSIGN_OR_RETURN(flags.servers, WithTfConfig(flags.servers));
  if (flags.servers.is_evaluator) {
    PrintNote("TF_CONFIG makes this the evaluator, which has nothing to do: the chief evaluates");
    return flags.run.json ? JsonText(Json::object()) : "";
  }
  CatchStopSignals();
  if (flags.servers.addresses) return TrainWithServers(flags);
  return OnEachRank(flags.run, /*trains=*/true, std::bind_front(TrainRank, std::cref(flags)));
}

}  // namespace ingot
