#include "runtime/api/session_handle.h"

using ingot::api::Guarded;
using Kind = ingot::job::Call::Kind;

struct ingot_trainer : ingot::api::SessionHandle {};

ingot_error* ingot_trainer_create(const ingot_model* model, int threads, ingot_trainer** trainer) {
  return Guarded(__func__, {{"model", model}, {"trainer", trainer}}, [&] {
    return ingot::api::Create(*model, ingot::job::Session::Kind::kTrainer, threads, *trainer);
  });
}

void ingot_trainer_free(ingot_trainer* trainer) { ingot::api::Free(trainer); }

ingot_error* ingot_trainer_set(ingot_trainer* trainer, const char* name, double value) {
  return Guarded(__func__, {{"trainer", trainer}, {"name", name}},
                 [&] { return trainer->Do({.kind = Kind::kSet, .text = name, .value = value}); });
}

ingot_error* ingot_trainer_set_seed(ingot_trainer* trainer, uint64_t seed) {
  return Guarded(__func__, {{"trainer", trainer}}, [&] {
    return trainer->Do({.kind = Kind::kSetSeed, .number = static_cast<int64_t>(seed)});
  });
}

ingot_error* ingot_trainer_set_ignored_label(ingot_trainer* trainer, int64_t label) {
  return Guarded(__func__, {{"trainer", trainer}},
                 [&] { return trainer->Do({.kind = Kind::kSetIgnoredLabel, .number = label}); });
}

ingot_error* ingot_trainer_set_interrupt_callback(ingot_trainer* trainer,
                                                  ingot_interrupt_callback callback, void* data) {
  return Guarded(__func__, {{"trainer", trainer}},
                 [&] { return trainer->SetCallback(callback, data); });
}

ingot_error* ingot_trainer_accumulate(ingot_trainer* trainer, const ingot_tensor* batch,
                                      size_t count) {
  return Guarded(__func__, {{"trainer", trainer}},
                 [&] { return trainer->TakeBatch(Kind::kAccumulate, batch, count, nullptr); });
}

ingot_error* ingot_trainer_step(ingot_trainer* trainer, const ingot_tensor* batch, size_t count,
                                ingot_metrics* metrics) {
  return Guarded(__func__, {{"trainer", trainer}},
                 [&] { return trainer->TakeBatch(Kind::kStep, batch, count, metrics); });
}

ingot_error* ingot_trainer_evaluate(ingot_trainer* trainer, const ingot_tensor* batch, size_t count,
                                    ingot_metrics* metrics) {
  return Guarded(__func__, {{"trainer", trainer}},
                 [&] { return trainer->TakeBatch(Kind::kEvaluate, batch, count, metrics); });
}

ingot_error* ingot_trainer_predict(ingot_trainer* trainer, const ingot_tensor* inputs, size_t count,
                                   const ingot_tensor** outputs) {
  return Guarded(__func__, {{"trainer", trainer}},
                 [&] { return trainer->Run(inputs, count, outputs); });
}

int64_t ingot_trainer_steps(const ingot_trainer* trainer) {
  return trainer != nullptr ? trainer->steps() : 0;
}

ingot_error* ingot_trainer_save_weights(ingot_trainer* trainer, const char* path) {
  return Guarded(__func__, {{"trainer", trainer}, {"path", path}},
                 [&] { return trainer->Do({.kind = Kind::kSaveWeights, .text = path}); });
}

ingot_error* ingot_trainer_save_checkpoint(ingot_trainer* trainer, const char* directory,
                                           int64_t keep) {
  return Guarded(__func__, {{"trainer", trainer}, {"directory", directory}}, [&] {
    return trainer->Do({.kind = Kind::kSaveCheckpoint, .text = directory, .number = keep});
  });
}

ingot_error* ingot_trainer_restore(ingot_trainer* trainer, const char* path) {
  return Guarded(__func__, {{"trainer", trainer}, {"path", path}},
                 [&] { return trainer->Do({.kind = Kind::kRestore, .text = path}); });
}
