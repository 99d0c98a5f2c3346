/* A user's program, as of release 0.1.0. It prints the model's outputs for the identity matrix,
 * before and after it resumes from the checkpoint and takes one more step. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingot.h"

static void check(ingot_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", ingot_error_message(error));
  exit(ingot_error_code(error));
}

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "expected that %s\n", what);
  exit(1);
}

static void print(const ingot_tensor* tensor) {
  expect(!strcmp(tensor->name, "y") && tensor->type == INGOT_F32 && tensor->rank == 2, "y is f32");
  const float* values = tensor->data;
  for (int i = 0; i < tensor->shape[0] * tensor->shape[1]; ++i) printf("%.7f ", values[i]);
  printf("\n");
}

int main(void) {
  const ingot_load_options options = {sizeof options, "cpu", NULL};
  ingot_model* model;
  check(ingot_model_load("model.ingot", &options, &model));
  const ingot_port* port = ingot_model_input(model, 0);
  expect(ingot_model_input_count(model) == 1 && ingot_model_output_count(model) == 1, "it is 1:1");
  expect(port->shape[0] == -1 && port->shape[1] == 5 && !strcmp(port->dimensions[0], "batch"),
         "x is [batch,5]");

  float x[5][5] = {{0}};
  for (int i = 0; i < 5; ++i) x[i][i] = 1;
  const int64_t shape[] = {5, 5}, labels[] = {0, 1, 2, 0, 1};
  const ingot_tensor batch[] = {{"x", INGOT_F32, 2, shape, x, sizeof x},
                                {"label", INGOT_I64, 1, shape, labels, sizeof labels}};
  const ingot_tensor* outputs;
  ingot_context* context;
  check(ingot_context_create(model, 1, &context));
  ingot_error* refusal = ingot_context_run(context, batch, 2, &outputs);
  expect(ingot_error_code(refusal) == INGOT_BAD_INPUT, "an unknown input is refused");
  ingot_error_free(refusal);
  check(ingot_context_run(context, batch, 1, &outputs));
  print(outputs);

  ingot_trainer* trainer;
  ingot_metrics metrics;
  check(ingot_trainer_create(model, 1, &trainer));
  check(ingot_trainer_set(trainer, "learning_rate", 0.5));
  check(ingot_trainer_restore(trainer, "checkpoints"));
  check(ingot_trainer_step(trainer, batch, 2, &metrics));
  expect(ingot_trainer_steps(trainer) == 3 && metrics.samples == 5, "it has taken step 3");
  check(ingot_trainer_predict(trainer, batch, 1, &outputs));
  print(outputs);

  ingot_model_free(model);
  ingot_context_free(context);
  ingot_trainer_free(trainer);
}
