#include "runtime/train/trainer.h"

#include <atomic>
#include <limits>
#include <memory>
#include <utility>

#include "runtime/api/boundary.h"
#include "runtime/api/model.h"
#include "runtime/api/tensors.h"
#include "runtime/train/hyperparameters.h"
#include "runtime/train/labels.h"
#include "runtime/train/saved_state.h"
#include "runtime/train/snapshot.h"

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
  train::Progress progress;
  std::unique_ptr<ingot::Context> predictor;  // Null until it is needed.
  ingot::api::CallTensors tensors;
  ingot::api::Turnstile turnstile;
  std::atomic<int64_t> steps = 0;  // For a reader that does not pass the turnstile.
};

namespace {

// Guards a call on `trainer`, which may have one more pointer to check.
template <typename Body>
ingot_error* WithTrainer(std::string_view function, ingot_trainer* trainer, const Body& body,
                         Required argument = {"", ""}) {
  return Guarded(function, {{"trainer", trainer}, argument},
                 [&] { return trainer->turnstile.Pass("trainer", body); });
}

Result<std::span<const ingot::TensorView>> TakeBatch(ingot_trainer& self, const ingot_tensor* batch,
                                                     size_t count) {
  INGOT_ASSIGN_OR_RETURN(const auto views, self.tensors.TakeInputs(batch, count));
  INGOT_RETURN_IF_ERROR(train::CheckLabels(views, self.trainer.training(), self.ignored_label));
  self.trainer.set_ignored_label(self.ignored_label);
  self.trainer.set_seed(self.progress.seed);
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
  INGOT_ASSIGN_OR_RETURN(self.progress, train::RestoreCheckpoint(fresh, path));
  self.predictor.reset();
  self.trainer = std::move(fresh);
  self.workspace = std::move(workspace);
  self.steps = self.trainer.steps();
  return {};
}

}  // namespace

ingot_error* ingot_trainer_create(const ingot_model* model, int threads, ingot_trainer** trainer) {
  return Guarded(__func__, {{"model", model}, {"trainer", trainer}}, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto workspace, ingot::api::OpenWorkspace(*model, threads));
    INGOT_ASSIGN_OR_RETURN(train::Trainer made, train::Trainer::Create(workspace));
    const auto defaults = train::DefaultHyperparameters(made.training().optimizer);
    *trainer = new ingot_trainer{workspace, std::move(made), defaults};
    return Status();
  });
}

void ingot_trainer_free(ingot_trainer* trainer) { delete trainer; }

ingot_error* ingot_trainer_set(ingot_trainer* trainer, const char* name, double value) {
  const auto set = [&] {
    return train::SetHyperparameter(trainer->hyperparameters, trainer->trainer.training().optimizer,
                                    name, value);
  };
  return WithTrainer(__func__, trainer, set, {"name", name});
}

ingot_error* ingot_trainer_set_seed(ingot_trainer* trainer, uint64_t seed) {
  return WithTrainer(__func__, trainer, [&] {
    trainer->progress.seed = seed;
    return Status();
  });
}

ingot_error* ingot_trainer_set_ignored_label(ingot_trainer* trainer, int64_t label) {
  return WithTrainer(__func__, trainer, [&] {
    trainer->ignored_label = label;
    return Status();
  });
}

ingot_error* ingot_trainer_accumulate(ingot_trainer* trainer, const ingot_tensor* batch,
                                      size_t count) {
  return WithTrainer(__func__, trainer, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto views, TakeBatch(*trainer, batch, count));
    return trainer->trainer.Accumulate(views);
  });
}

ingot_error* ingot_trainer_step(ingot_trainer* trainer, const ingot_tensor* batch, size_t count,
                                ingot_metrics* metrics) {
  return WithTrainer(__func__, trainer, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto views, TakeBatch(*trainer, batch, count));
    INGOT_ASSIGN_OR_RETURN(const train::Totals totals,
                           trainer->trainer.Step(views, trainer->hyperparameters));
    trainer->progress.loss = totals.loss();
    trainer->steps = trainer->trainer.steps();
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
    }
    return trainer->tensors.Run(*trainer->predictor, inputs, count, outputs);
  });
}

int64_t ingot_trainer_steps(const ingot_trainer* trainer) {
  return trainer != nullptr ? trainer->steps.load() : 0;
}

ingot_error* ingot_trainer_save_weights(ingot_trainer* trainer, const char* path) {
  const auto save = [&] { return train::SaveWeights(trainer->trainer, path); };
  return WithTrainer(__func__, trainer, save, {"path", path});
}

ingot_error* ingot_trainer_save_checkpoint(ingot_trainer* trainer, const char* directory,
                                           int64_t keep) {
  const auto save = [&] {
    return train::WriteCheckpoint(trainer->trainer, trainer->progress, directory, keep);
  };
  return WithTrainer(__func__, trainer, save, {"directory", directory});
}

ingot_error* ingot_trainer_restore(ingot_trainer* trainer, const char* path) {
  const auto restore = [&] { return Restore(*trainer, path); };
  return WithTrainer(__func__, trainer, restore, {"path", path});
}
