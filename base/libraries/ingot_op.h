/* Defines operators in C, for `ingot compile --op-library`. A library links with nothing of
 * Ingot's:
 *
 *     cc -O2 -shared -fPIC -I PREFIX/include my_ops.c -o my_ops.so
 *
 * An operator has a shape rule, which runs when a model is compiled, and a kernel. Both give NULL,
 * or else a message that says what is wrong. It must outlast the call, as a string literal does.
 */

#ifndef INGOT_OP_H_
#define INGOT_OP_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

enum { INGOT_OP_ABI = 1, INGOT_OP_MAX_RANK = 32, INGOT_OP_MAX_ATTRIBUTES = 32 };

/* The types of elements, by ONNX's numbers. An optional input that a node omits has none. */
enum {
  INGOT_OP_OMITTED = 0,
  INGOT_OP_F32 = 1,
  INGOT_OP_U8 = 2,
  INGOT_OP_I8 = 3,
  INGOT_OP_U16 = 4,
  INGOT_OP_I16 = 5,
  INGOT_OP_I32 = 6,
  INGOT_OP_I64 = 7,
  INGOT_OP_BOOL = 9, /* One byte: 0 or 1. */
  INGOT_OP_F16 = 10,
  INGOT_OP_F64 = 11,
  INGOT_OP_U32 = 12,
  INGOT_OP_U64 = 13,
  INGOT_OP_BF16 = 16
};

/* The value of an attribute. One number is a list of one. If the node lacks it, all is zero. */
typedef struct ingot_op_value {
  int64_t count; /* Of numbers, or of the bytes of the text without its final null. */
  const int64_t* ints;
  const double* floats;
  const char* text;
} ingot_op_value;

/* ---- The shape rule ---- */

/* A size that may be dynamic, such as `batch` or `2 * seq + 1`. It lasts until the rule returns. */
typedef const struct ingot_op_expression* ingot_op_size;

typedef struct ingot_op_type {
  int32_t element;
  int32_t rank;
  ingot_op_size shape[INGOT_OP_MAX_RANK];
} ingot_op_type;

typedef struct ingot_op_rule ingot_op_rule;
struct ingot_op_rule {
  const ingot_op_type* inputs;      /* All that the operator declares, the optional ones too. */
  const ingot_op_value* attributes; /* In the order of their declarations. */
  ingot_op_type* outputs;           /* The rule fills in each of these. */
  /* The rule may set this, to divide the work into so many calls of the kernel. */
  ingot_op_size tasks;

  ingot_op_size (*constant)(ingot_op_rule*, int64_t value);
  /* `how` is one of + - * / % or else '<' for the minimum and '>' for the maximum. Division rounds
   * down. */
  ingot_op_size (*combine)(ingot_op_rule*, ingot_op_size a, char how, ingot_op_size b);
  /* If the size is not dynamic, stores it and gives 1. */
  int (*is_fixed)(ingot_op_rule*, ingot_op_size size, int64_t* value);
  /* Refuses the model, or each input, for which the two differ. */
  void (*require_equal)(ingot_op_rule*, ingot_op_size a, ingot_op_size b);
};

/* ---- The kernel ---- */

/* Dense and row-major, and aligned to the size of an element. */
typedef struct ingot_op_tensor {
  int32_t element;
  int32_t rank;
  const int64_t* shape;
  void* data;
} ingot_op_tensor;

/* Between them, the tasks write every element of the outputs, and nothing else. They may run in any
 * order and on several threads at once. Equal inputs must give equal outputs. */
typedef struct ingot_op_call {
  const ingot_op_tensor* inputs;
  const ingot_op_value* attributes;
  const ingot_op_tensor* outputs;
  int64_t task; /* From 0 to one less than the rule's `tasks`. */
} ingot_op_call;

/* ---- The library ---- */

enum { INGOT_OP_INTS = 1, INGOT_OP_FLOATS = 2, INGOT_OP_TEXT = 3 };

typedef struct ingot_op_attribute {
  const char* name;
  int32_t kind;
} ingot_op_attribute;

typedef struct ingot_op {
  const char* domain; /* NULL or empty for ONNX's own. */
  const char* name;
  int32_t inputs;
  int32_t optional_inputs; /* Those that may follow. */
  int32_t outputs;
  ingot_op_attribute attributes[INGOT_OP_MAX_ATTRIBUTES]; /* A node may have no others. */
  const char* (*shape_rule)(ingot_op_rule*);
  const char* (*kernel)(const ingot_op_call*);
} ingot_op;

typedef struct ingot_op_table {
  int32_t abi;
  int32_t count;
  const ingot_op* ops;
} ingot_op_table;

__attribute__((visibility("default"))) extern const ingot_op_table ingot_op_library;

/* Exports an array of ingot_op. A library does this once. */
#define INGOT_OP_LIBRARY(ops) \
  const ingot_op_table ingot_op_library = {INGOT_OP_ABI, sizeof(ops) / sizeof((ops)[0]), (ops)}

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif /* INGOT_OP_H_ */
