/* classify BUNDLE <PIXELS: prints the likeliest class of one image, given as raw f32[3,224,224]. */
#include <ingot.h>
#include <stdio.h>
#include <stdlib.h>

static void check(ingot_error* error) {
  if (error != NULL) fprintf(stderr, "classify: %s\n", ingot_error_message(error));
  if (error != NULL) exit(ingot_error_code(error));
}

int main(int argc, char** argv) {
  static float pixels[3 * 224 * 224];
  if (argc != 2 || fread(pixels, sizeof pixels, 1, stdin) != 1) return INGOT_BAD_INPUT;
  ingot_model* model;
  ingot_context* context;
  check(ingot_model_load(argv[1], NULL, &model));
  check(ingot_context_create(model, 0, &context));

  const int64_t shape[] = {1, 3, 224, 224};
  const char* name = ingot_model_input(model, 0)->name;
  const ingot_tensor image = {name, INGOT_F32, 4, shape, pixels, sizeof pixels}, *outputs;
  check(ingot_context_run(context, &image, 1, &outputs));

  const float* scores = outputs[0].data;
  size_t best = 0, classes = outputs[0].bytes / sizeof(float);
  for (size_t i = 1; i < classes; ++i) best = scores[i] > scores[best] ? i : best;
  printf("%zu\n", best);
  ingot_context_free(context);
  ingot_model_free(model);
}
