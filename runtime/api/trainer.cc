#include "runtime/train/trainer.h"

#include <atomic>
#include <limits>
#include <memory>
#include <utility>

#include "runtime/api/boundary.h"
#include "runtime/api/call_lock.h"
#include "runtime/api/model.h"
#include "runtime/api/tensors.h"
#include "runtime/train/hyperparameters.h"
#include "runtime/train/labels.h"
#include "runtime/train/saved_state.h"
#include "runtime/train/snapshot.h"
#include "runtime/train/undo_log.h"

namespace train = ingot::train;
using ingot::Result;
using ingot::Status;
using ingot::api::Guarded;
using ingot::api::Required;

struct ingot_trainer {
  std::shared_ptr<ingot::Workspace> workspace;
  train::Trainer trainer;
  train::Hyperparameters hyperparameters;
  int64_t ignored_label = train::kDefaultIgnoredLabel;
  bool separates_batches = false;
  train::UndoLog undo_log;
  std::unique_ptr<ingot::Context> predictor;  // Null until it is needed.
  ingot::api::CallTensors tensors;
  ingot::api::CallLock lock;
  std::atomic<int64_t> steps = 0;  // For a reader that does not take the lock.
};

namespace {

// Guards a call on `trainer`, which may have one more pointer to check.
template <typename Body>
ingot_error* WithTrainer(std::string_view function, ingot_trainer* trainer, const Body& body,
                         Required argument = {"", ""}) {
  const auto counted = [&] {
    Status status = body();
    trainer->steps = trainer->trainer.steps();
    return status;
  };
  return Guarded(function, {{"trainer", trainer}, argument},
                 [&] { return trainer->lock.Run("trainer", counted); });
}

// A signal handler that interrupts an evaluation may well want to save. No step can be taken again
// from there, so a state that is not finite is then only refused.
template <typename Body>
ingot_error* Saving(std::string_view function, ingot_trainer* trainer, const Body& body,
                    Required destination) {
  const auto checked = [&] {
    if (trainer->lock.IsInCallback()) return body();
    const Status finite = trainer->undo_log.Check(trainer->trainer);
    trainer->steps = trainer->trainer.steps();
    return finite.ok() ? body() : finite;
  };
  return Guarded(function, {{"trainer", trainer}, destination},
                 [&] { return trainer->lock.RunReadOnly("trainer", checked); });
}

Result<std::span<const ingot::TensorView>> TakeBatch(ingot_trainer& self, const ingot_tensor* batch,
                                                     size_t count) {
  INGOT_ASSIGN_OR_RETURN(const auto views, self.tensors.TakeInputs(batch, count));
  INGOT_RETURN_IF_ERROR(train::CheckLabels(views, self.trainer.training(), self.ignored_label));
  self.trainer.set_ignored_label(self.ignored_label);
  self.trainer.set_separates_batches(self.separates_batches);
  return views;
}

void Report(const train::Totals& totals, ingot_metrics* metrics) {
  if (metrics == nullptr) return;
  *metrics = {totals.samples, totals.loss(),
              totals.accuracy().value_or(std::numeric_limits<double>::quiet_NaN())};
}

// A fresh workspace has no sums of gradients, and the old one is whole until this has succeeded.
Status Restore(ingot_trainer& self, const char* path) {
  INGOT_ASSIGN_OR_RETURN(auto workspace, self.workspace->MakeAnother());
  INGOT_ASSIGN_OR_RETURN(train::Trainer fresh, train::Trainer::Create(workspace));
  INGOT_ASSIGN_OR_RETURN(const train::Progress progress, train::RestoreCheckpoint(fresh, path));
  self.undo_log = train::UndoLog(progress);
  self.predictor.reset();
  self.trainer = std::move(fresh);
  self.workspace = std::move(workspace);
  self.workspace->set_poller(&self.lock);
  return {};
}

}  // namespace

ingot_error* ingot_trainer_create(const ingot_model* model, int threads, ingot_trainer** trainer) {
  return Guarded(__func__, {{"model", model}, {"trainer", trainer}}, [&] {
    const ingot::api::ForkGuard guard;
    INGOT_ASSIGN_OR_RETURN(const auto workspace, ingot::api::OpenWorkspace(*model, threads));
    INGOT_ASSIGN_OR_RETURN(train::Trainer made, train::Trainer::Create(workspace));
    const auto defaults = train::DefaultHyperparameters(made.training().optimizer);
    *trainer = new ingot_trainer{workspace, std::move(made), defaults};
    workspace->set_poller(&(*trainer)->lock);
    return Status();
  });
}

void ingot_trainer_free(ingot_trainer* trainer) { ingot::api::Free(trainer); }

ingot_error* ingot_trainer_set(ingot_trainer* trainer, const char* name, double value) {
  const auto set = [&] {
    if (std::string_view(name) == "separate_batches") {
      if (value != 0 && value != 1) return ingot::BadInput("{} takes 0 or 1, not {}", name, value);
      trainer->separates_batches = value == 1;
      return Status();
    }
    return train::SetHyperparameter(trainer->hyperparameters, trainer->trainer.training().optimizer,
                                    name, value);
  };
  return WithTrainer(__func__, trainer, set, {"name", name});
}

ingot_error* ingot_trainer_set_seed(ingot_trainer* trainer, uint64_t seed) {
  return WithTrainer(__func__, trainer, [&] {
    trainer->trainer.set_seed(seed);
    trainer->predictor.reset();
    return Status();
  });
}

ingot_error* ingot_trainer_set_ignored_label(ingot_trainer* trainer, int64_t label) {
  return WithTrainer(__func__, trainer, [&] {
    trainer->ignored_label = label;
    return Status();
  });
}

ingot_error* ingot_trainer_set_interrupt_callback(ingot_trainer* trainer,
                                                  ingot_interrupt_callback callback, void* data) {
  return WithTrainer(__func__, trainer, [&] { return trainer->lock.SetCallback(callback, data); });
}

ingot_error* ingot_trainer_accumulate(ingot_trainer* trainer, const ingot_tensor* batch,
                                      size_t count) {
  return WithTrainer(__func__, trainer, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto views, TakeBatch(*trainer, batch, count));
    return trainer->undo_log.Accumulate(trainer->trainer, views);
  });
}

ingot_error* ingot_trainer_step(ingot_trainer* trainer, const ingot_tensor* batch, size_t count,
                                ingot_metrics* metrics) {
  return WithTrainer(__func__, trainer, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto views, TakeBatch(*trainer, batch, count));
    INGOT_ASSIGN_OR_RETURN(
        const train::Totals totals,
        trainer->undo_log.Step(trainer->trainer, views, trainer->hyperparameters));
    Report(totals, metrics);
    return Status();
  });
}

ingot_error* ingot_trainer_evaluate(ingot_trainer* trainer, const ingot_tensor* batch, size_t count,
                                    ingot_metrics* metrics) {
  return WithTrainer(__func__, trainer, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto views, TakeBatch(*trainer, batch, count));
    INGOT_ASSIGN_OR_RETURN(const train::Totals totals, trainer->trainer.Evaluate(views));
    Report(totals, metrics);
    return Status();
  });
}

ingot_error* ingot_trainer_predict(ingot_trainer* trainer, const ingot_tensor* inputs, size_t count,
                                   const ingot_tensor** outputs) {
  return WithTrainer(__func__, trainer, [&] {
    if (trainer->predictor == nullptr) {
      const std::string& predict = trainer->workspace->model().entry_point().name;
      INGOT_ASSIGN_OR_RETURN(trainer->predictor,
                             ingot::Context::Create(trainer->workspace, predict));
      trainer->predictor->random().Seed(trainer->trainer.seed());
    }
    return trainer->tensors.Run(*trainer->predictor, inputs, count, outputs);
  });
}

int64_t ingot_trainer_steps(const ingot_trainer* trainer) {
  return trainer != nullptr ? trainer->steps.load() : 0;
}

ingot_error* ingot_trainer_save_weights(ingot_trainer* trainer, const char* path) {
  const auto save = [&] { return train::SaveWeights(trainer->trainer, path); };
  return Saving(__func__, trainer, save, {"path", path});
}

ingot_error* ingot_trainer_save_checkpoint(ingot_trainer* trainer, const char* directory,
                                           int64_t keep) {
  const auto save = [&] {
    return train::WriteCheckpoint(trainer->trainer, trainer->undo_log.progress(), directory, keep);
  };
  return Saving(__func__, trainer, save, {"directory", directory});
}

ingot_error* ingot_trainer_restore(ingot_trainer* trainer, const char* path) {
  const auto restore = [&] { return Restore(*trainer, path); };
  return WithTrainer(__func__, trainer, restore, {"path", path});
}
