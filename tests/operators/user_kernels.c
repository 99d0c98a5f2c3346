/* The kernels of test_op_libraries.py. */

#include <ingot_op.h>
#include <string.h>

#ifndef FACTOR
#define FACTOR 1
#endif

/* x[rows, n], an optional shift[n] and a mask[rows, n] give the kept elements of each row, shifted
 * and scaled and with zeros after them, and how many those are. */
static const char* pack_shape(ingot_op_rule* rule) {
  const ingot_op_type *x = &rule->inputs[0], *shift = &rule->inputs[1], *mask = &rule->inputs[2];
  if (x->element != INGOT_OP_F32 || x->rank != 2) return "x must be a matrix of f32";
  if (shift->element != INGOT_OP_OMITTED) rule->require_equal(rule, shift->shape[0], x->shape[1]);
  for (int axis = 0; axis < mask->rank; ++axis) {
    rule->require_equal(rule, mask->shape[axis], x->shape[axis]);
  }
  rule->outputs[0] = *x;
  rule->outputs[1] = (ingot_op_type){INGOT_OP_I64, 1, {x->shape[0]}};
  rule->tasks = x->shape[0];
  return NULL;
}

static const char* pack(const ingot_op_call* call) {
  const int64_t n = call->inputs[0].shape[1], first = call->task * n;
  const float *x = call->inputs[0].data, *shift = call->inputs[1].data;
  const char* mask = call->inputs[2].data;
  const ingot_op_value *scale = &call->attributes[0], *mode = &call->attributes[1];
  float* y = (float*)call->outputs[0].data + first;
  int64_t count = 0;
  memset(y, 0, n * sizeof(float));
  for (int64_t i = 0; i < n; ++i) {
    if (mask && !mask[first + i]) continue;
    if (x[first + i] < 0 && mode->text && !strcmp(mode->text, "strict")) return "x is negative";
    y[count++] =
        (x[first + i] + (shift ? shift[i] : 0)) * (scale->count ? scale->floats[0] : FACTOR);
  }
  ((int64_t*)call->outputs[1].data)[call->task] = count;
  return NULL;
}

/* Gives zeros, in the shape that `how` makes of the two sizes of its input. */
static const char* zeros_shape(ingot_op_rule* rule) {
  const ingot_op_size* sizes = rule->inputs[0].shape;
  const ingot_op_value* how = &rule->attributes[0];
  ingot_op_type* y = &rule->outputs[0];
  y->element = INGOT_OP_U8;
  for (y->rank = 0; y->rank < how->count; ++y->rank) {
    if (how->text[y->rank] == '_') continue;
    if (how->text[y->rank] == '!') __builtin_trap();
    /* A size is no integer, but C lets one pass for it. */
    const ingot_op_size second = how->text[0] == '2' ? (ingot_op_size)2 : sizes[1];
    y->shape[y->rank] = rule->combine(rule, sizes[0], how->text[y->rank], second);
  }
  return NULL;
}

static const char* zeros(const ingot_op_call* call) {
  size_t bytes = 1;
  for (int axis = 0; axis < call->outputs[0].rank; ++axis) bytes *= call->outputs[0].shape[axis];
  memset(call->outputs[0].data, 0, bytes);
  return NULL;
}

static const ingot_op ops[] = {
    {"acme",
     "Pack",
     1,
     2,
     2,
     {{"scale", INGOT_OP_FLOATS}, {"mode", INGOT_OP_TEXT}},
     pack_shape,
     pack},
    {"acme", "Zeros", 1, 0, 1, {{"how", INGOT_OP_TEXT}}, zeros_shape, zeros},
};
INGOT_OP_LIBRARY(ops);
