/* ranks_program BUNDLE [kill]: runs and trains a classifier of 5 features, and prints the numbers.
 * With `kill` it then kills a rank, prints the errors, and does the same again on a new model. */

#define _POSIX_C_SOURCE 200809L

#include <ingot.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRows = 7, kFeatures = 5, kClasses = 3 };

static const int64_t shape[] = {kRows, kFeatures};
static float x[kRows * kFeatures];
static int64_t labels[kRows];
static const ingot_tensor batch[] = {{"x", INGOT_F32, 2, shape, x, sizeof x},
                                     {"label", INGOT_I64, 1, shape, labels, sizeof labels}};

static void check(ingot_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", ingot_error_message(error));
  exit(ingot_error_code(error));
}

static void print_error(ingot_error* error) {
  printf("error %d: %s\n", ingot_error_code(error), ingot_error_message(error));
  ingot_error_free(error);
}

static void print_outputs(const ingot_tensor* outputs) {
  for (int i = 0; i < kRows * kClasses; ++i) printf("%.9g ", ((const float*)outputs->data)[i]);
}

static void run_and_train(const char* path, int kills) {
  ingot_model* model;
  ingot_context* context;
  ingot_trainer* trainer;
  const ingot_tensor* outputs;
  ingot_metrics metrics;
  check(ingot_model_load(path, NULL, &model));
  check(ingot_context_create(model, 1, &context));
  check(ingot_trainer_create(model, 1, &trainer));
  const int last_rank = ingot_model_process_id(model, ingot_model_devices(model) - 1);
  ingot_model_free(model);

  check(ingot_context_run(context, batch, 1, &outputs));
  print_outputs(outputs);
  check(ingot_trainer_set(trainer, "learning_rate", 0.1));
  for (int step = 0; step < 3; ++step) {
    check(ingot_trainer_step(trainer, batch, 2, &metrics));
    printf("%.9g %.9g ", metrics.loss, metrics.accuracy);
  }
  check(ingot_trainer_predict(trainer, batch, 1, &outputs));
  print_outputs(outputs);
  printf("\n");

  if (kills && last_rank > 0) {
    kill(last_rank, SIGKILL);
    print_error(ingot_trainer_step(trainer, batch, 2, NULL));
    print_error(ingot_context_run(context, batch, 1, NULL));
    const ingot_job_options job = {.size = sizeof job, .timeout = "soon"};
    print_error(ingot_job_load(path, NULL, &job, &model));
  }
  ingot_context_free(context);
  ingot_trainer_free(trainer);
}

int main(int argc, char** argv) {
  for (int i = 0; i < kRows * kFeatures; ++i) x[i] = (float)(i * 7 % 11 - 5) / 4;
  for (int i = 0; i < kRows; ++i) labels[i] = i % kClasses;
  if (argc > 2) run_and_train(argv[1], 1);
  run_and_train(argv[1], 0);
  return 0;
}
