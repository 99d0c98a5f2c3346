// Server 0. It runs the ordinary loop of training, with steps that the workers and servers take.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "base/option.h"
#include "runtime/train/feed/feed.h"
#include "runtime/train/loop/stepper.h"
#include "runtime/train/servers/gradient_worker.h"
#include "runtime/train/servers/roles.h"
#include "runtime/train/servers/scheduler.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::train::servers {
namespace {

// The state of all servers goes through the chief, so only the chief needs the checkpoints' disk.
class ServerStepper final : public Stepper, private StateHolder {
 public:
  ServerStepper(const Options& options, Trainer& trainer, std::span<const Partition> partitions,
                Shard& shard, Scheduler& scheduler)
      : options_(options),
        trainer_(trainer),
        partitions_(partitions),
        shard_(shard),
        scheduler_(scheduler) {}

  StateHolder& state() override { return *this; }
  Seconds input_wait() const override { return input_wait_; }

  Result<int64_t> Open(const Feed& feed) override {
    INGOT_ASSIGN_OR_RETURN(const data::BatchMaker batches, data::BatchMaker::Open(feed));
    plan_ = {.done = trainer_.steps(),
             .samples_per_epoch = batches.samples_per_epoch(),
             .samples_per_step = feed.batch_size * feed.batches_per_step,
             .staleness = options_.staleness};
    INGOT_ASSIGN_OR_RETURN(plan_.start, batches.FindStart());
    plan_.grain = FindGrain(trainer_, feed);
    const bool has_momenta = HasMomenta(trainer_.training());
    if (!has_momenta && trainer_.training().free_statistic.empty()) {
      // The staleness is only an upper bound, so the job may run with none.
      plan_.staleness = 0;
      options_.note(
          "this bundle does not record batch norm's momentum, so only one worker is busy at a "
          "time; to use more, compile it again");
    } else if (options_.staleness == 0 && plan_.grain == plan_.samples_per_step &&
               plan_.grain > 1) {
      options_.note(std::format(
          "{}, so only one worker is busy at a time{}",
          feed.mixing.empty() ? "this bundle's batches cannot be split" : feed.mixing,
          has_momenta ? std::format("; to use more, give {}, or {} with {}", Option("staleness"),
                                    Option("accumulate"), Option("separate-batches"))
                      : ""));
    }
    seed_ = feed.seed;
    return plan_.samples_per_epoch;
  }

  void Begin(int64_t last_step) override {
    plan_.last_step = last_step;
    scheduler_.BeginWork(plan_, seed_);
  }

  Result<bool> Prepare() override {
    INGOT_ASSIGN_OR_RETURN(step_, scheduler_.AwaitStep());
    return step_.has_value();
  }

  Result<TakenStep> Step(const Hyperparameters& hyperparameters) override {
    TakenStep taken = {.epoch = step_->epoch, .next = step_->next};
    std::vector<Drift> drifts;
    for (Report& report : step_->reports) {
      taken.totals += report.totals;
      drifts.push_back(std::move(report.drift));
      input_wait_ += Seconds(report.reading_seconds) / std::max<int64_t>(scheduler_.workers(), 1);
    }
    INGOT_RETURN_IF_ERROR(trainer_.CountStep(taken.totals));

    is_intact_ = false;
    Apply order = {trainer_.steps(), step_->serials, hyperparameters};
    if (std::isfinite(hyperparameters.clip_norm)) {
      INGOT_ASSIGN_OR_RETURN(const std::vector<Message> replies, AskAll({Measure{order.serials}}));
      for (const Message& reply : replies)
        order.norm = std::hypot(order.norm, reply.As<Reply>()->norm);
    }
    INGOT_RETURN_IF_ERROR(shard_.MoveStatistics(drifts));
    INGOT_RETURN_IF_ERROR(AskAll({order}).status());
    is_intact_ = true;
    scheduler_.Advance();
    return taken;
  }

  bool is_intact() const override { return is_intact_; }
  Status CheckFinite() override { return CopyPart().status(); }

  Status BackUp() override {
    INGOT_ASSIGN_OR_RETURN(backup_, CopyPart());
    return {};
  }

  std::vector<Tensor> BackedUpTensors() const override { return backup_; }
  Status Revert() override { return Failed("the steps of parameter servers cannot be repeated"); }
  bool may_be_stranded() const override { return true; }
  bool is_stranded() const override { return scheduler_.loss().has_value(); }

  Status FetchWeights() override {
    INGOT_ASSIGN_OR_RETURN(const std::vector<Message> replies, AskAll({servers::FetchWeights()}));
    for (size_t server = 0; server < replies.size(); ++server) {
      INGOT_RETURN_IF_ERROR(partitions_[server].weights.Write(replies[server].bucket.bytes,
                                                              trainer_.workspace().parameters()));
    }
    return {};
  }

 private:
  Result<std::vector<Tensor>> CopyPart() override {
    INGOT_ASSIGN_OR_RETURN(const std::vector<Message> replies, AskAll({FetchState()}));
    std::vector<Tensor> tensors;
    for (size_t server = 0; server < replies.size(); ++server) {
      const SharedBytes& bucket = replies[server].bucket;
      INGOT_RETURN_IF_ERROR(partitions_[server].state.Check(bucket.bytes));
      for (const Bucket::Slot& slot : partitions_[server].state.slots()) {
        const manifest::Parameter& parameter = trainer_.training().parameters[slot.position];
        INGOT_RETURN_IF_ERROR(train::CheckFinite(trainer_, parameter, slot.In(bucket.bytes)));
        tensors.push_back({parameter.name, parameter.type, parameter.shape,
                           bucket.Slice(slot.offset, slot.bytes)});
      }
    }
    return tensors;
  }

  Status Restore(int64_t steps, std::span<const Tensor> tensors) override {
    INGOT_ASSIGN_OR_RETURN(const auto state, MatchState(trainer_.training().parameters, tensors));
    const auto copy = [&](size_t position, std::span<std::byte> room) {
      std::ranges::copy(state.at(position), room.begin());
      return Status();
    };
    const auto request = [&](int server) -> Result<Message> {
      INGOT_ASSIGN_OR_RETURN(const SharedBytes bucket, partitions_[server].state.Pack(copy));
      return Message{servers::Restore(), bucket};
    };
    trainer_.set_steps(steps);
    return scheduler_.AskServers(request).status();
  }

  Result<std::vector<Message>> AskAll(const Message& request) {
    return scheduler_.AskServers([&](int) { return request; });
  }

  const Options& options_;
  Trainer& trainer_;
  std::span<const Partition> partitions_;
  Shard& shard_;
  Scheduler& scheduler_;

  WorkQueue::Plan plan_;
  uint64_t seed_ = 0;
  std::optional<Scheduler::Step> step_;
  bool is_intact_ = true;
  std::vector<Tensor> backup_;
  Seconds input_wait_{};
};

// What the others are told of how the job has ended.
Status Announcement(const Result<Summary>& outcome) {
  if (!outcome.ok()) return outcome.status().At("server 0 has ended the job");
  if (!outcome->stopped) return {};
  return {StatusCode::kDeadline, std::format("server 0 was stopped after step {}", outcome->steps)};
}

}  // namespace

Result<Summary> BeChief(const Options& options, Trainer& trainer, const Job& job,
                        std::span<Observer* const> observers) {
  if (const std::string& name = trainer.training().free_statistic;
      !name.empty() && options.staleness > 0) {
    return BadInput("{}: the model updates '{}' from its last value, so its steps cannot overlap",
                    Option("staleness"), name);
  }
  INGOT_ASSIGN_OR_RETURN(const Feed feed, TrainingFeed(trainer, job));
  INGOT_ASSIGN_OR_RETURN(Node node, Node::Open(options, 0, trainer.bundle()));
  INGOT_RETURN_IF_ERROR(node.AddWorkSettings(trainer.bundle(), job, feed));
  const std::vector<Partition> partitions =
      PartitionParameters(trainer.training().parameters, options.servers.size());

  std::optional<Status> loss;
  for (int restarts = 0;; ++restarts) {
    INGOT_ASSIGN_OR_RETURN(const auto workspace, trainer.workspace().MakeAnother());
    INGOT_ASSIGN_OR_RETURN(Shard shard, Shard::Create(workspace, partitions.front()));
    Scheduler scheduler(options, node, shard);
    ServerStepper stepper(options, trainer, partitions, shard, scheduler);
    trainer.set_steps(0);
    const Status assembled = scheduler.Assemble(loss);
    Result<Summary> outcome = assembled.ok() ? Train(trainer, stepper, job, observers) : assembled;

    loss = scheduler.loss();
    if (loss && restarts < options.max_restarts.value_or(INT32_MAX)) {
      options.note(std::format("lost {}; the job goes back to {} once it has all its servers",
                               loss->message(),
                               job.checkpoints ? "its last checkpoint" : "step 1"));
      scheduler.Finish({*loss, /*is_loss=*/true});
      continue;
    }
    if (loss)
      outcome = Status(StatusCode::kDeadline,
                       std::format("{} is used up, and the job has lost ", Option("max-restarts")) +
                           loss->message());
    scheduler.Finish({Announcement(outcome)});
    return outcome;
  }
}

}  // namespace ingot::train::servers
