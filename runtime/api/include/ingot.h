/* Ingot's C API: loads a bundle, and runs or trains it. Link with -lingot.
 *
 * A function that can fail returns NULL or an error, which the caller frees. It checks its
 * pointers, and stores results only on success. A query of a null handle gives NULL or zero.
 * Handles may be freed in any order, and freeing NULL does nothing.
 *
 * A forked child may use all handles for one CPU, even one that another thread was using: `fork`
 * waits until each call has ended or could be interrupted, and in the child it has not happened.
 * Generators and their requests are the exception: the child may only free them, and make new ones.
 *
 * Later releases add functions, and fields at the end of ingot_port and of each struct that starts
 * with its `size`. They change nothing that is here.
 */

#ifndef INGOT_H_
#define INGOT_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

/* The library's release, such as "0.1.0". */
const char* ingot_version(void);

/* ---- Errors ---- */

typedef struct ingot_error ingot_error;

/* These are the exit statuses of the command. */
enum {
  INGOT_OK = 0,
  INGOT_FAILED = 1,    /* The request was sound, and the work failed. */
  INGOT_BAD_INPUT = 2, /* The caller gave something wrong. */
  INGOT_DEADLINE = 3   /* A rank was lost, a deadline passed, or a call was interrupted. */
};

int ingot_error_code(const ingot_error* error);
/* What the command would print, except for the names of options. It is empty for NULL. */
const char* ingot_error_message(const ingot_error* error);
void ingot_error_free(ingot_error* error);

/* How this process's errors and notes name an option from now on: by default as this header does,
 * such as ingot_load_options.device, or else as Python's keyword, device=. */
enum { INGOT_SPELL_C = 0, INGOT_SPELL_PYTHON = 1 };
void ingot_set_spelling(int spelling);

/* ---- Tensors ---- */

/* The numbers are ONNX's. */
typedef int32_t ingot_type;
enum {
  INGOT_F32 = 1,
  INGOT_U8 = 2,
  INGOT_I8 = 3,
  INGOT_U16 = 4,
  INGOT_I16 = 5,
  INGOT_I32 = 6,
  INGOT_I64 = 7,
  INGOT_BOOL = 9, /* One byte: 0 or 1. */
  INGOT_F16 = 10,
  INGOT_F64 = 11,
  INGOT_U32 = 12,
  INGOT_U64 = 13,
  INGOT_BF16 = 16
};

/* "f32", "bool", ... and the bytes of one element. NULL and zero for no type. */
const char* ingot_type_name(ingot_type type);
size_t ingot_type_size(ingot_type type);

/* A view of dense, row-major elements in the host's memory, aligned to their size. */
typedef struct ingot_tensor {
  const char* name; /* As in the ONNX model. */
  ingot_type type;
  int32_t rank;
  const int64_t* shape;
  const void* data;
  size_t bytes;
} ingot_tensor;

/* ---- Models ---- */

/* A loaded bundle. It never changes, and any number of threads may share it. */
typedef struct ingot_model ingot_model;

/* Zero all of it, and set `size`. */
typedef struct ingot_load_options {
  size_t size; /* sizeof(ingot_load_options) */
  /* "cpu", or a GPU's number. By default INGOT_DEVICE, or else the best that is present. */
  const char* device;
  /* A safetensors file or a checkpoint, whose values replace the bundle's weights. */
  const char* weights;
} ingot_load_options;

/* Copies the weights, so that later writes to the file change no answer. `options` may be NULL. */
ingot_error* ingot_model_load(const char* path, const ingot_load_options* options,
                              ingot_model** model);
/* Copies the bytes. */
ingot_error* ingot_model_load_memory(const void* data, size_t bytes,
                                     const ingot_load_options* options, ingot_model** model);
void ingot_model_free(ingot_model* model);

/* An input, an output or a state, as the model declares it. */
typedef struct ingot_port {
  const char* name;
  ingot_type type;
  int32_t rank;
  const int64_t* shape;          /* -1 where a size is dynamic. */
  const char* const* dimensions; /* Each size as text: "3", "batch", "past + seq". */
} ingot_port;

/* What these return lives as long as the handle. Past the last, an index gives NULL. */
size_t ingot_model_input_count(const ingot_model* model);
size_t ingot_model_output_count(const ingot_model* model);
size_t ingot_model_state_count(const ingot_model* model);
const ingot_port* ingot_model_input(const ingot_model* model, size_t index);
const ingot_port* ingot_model_output(const ingot_model* model, size_t index);
const ingot_port* ingot_model_state(const ingot_model* model, size_t index);
/* The program that was chosen, such as "cpu:x86-64-v3" or "cuda:sm_90". */
const char* ingot_model_target(const ingot_model* model);
/* What a user should know of that choice, such as why a GPU is not in use. */
const char* ingot_model_note(const ingot_model* model, size_t index);
/* What that note is about: "device", or "weights" if it says which other weights were taken. */
const char* ingot_model_note_subject(const ingot_model* model, size_t index);

/* One of the ONNX file's metadata_props. */
typedef struct ingot_property {
  const char* key;
  const char* value;
  size_t value_bytes; /* Without the final null. A value may hold others. */
} ingot_property;

/* In the order of their keys. Past the last, an index gives NULL. */
const ingot_property* ingot_model_metadata(const ingot_model* model, size_t index);

/* A file from the folder that was compiled, such as "tokenizer.json", with its name as the key.
 * Past the last, an index gives NULL. */
const ingot_property* ingot_model_file(const ingot_model* model, size_t index);

/* 1 if the compiler has proved that runs may be joined along axis 0 of all inputs and outputs, with
 * the same results. Otherwise 0. */
int ingot_model_has_independent_samples(const ingot_model* model);
/* 1 for a generation bundle, which ingot_generator_create takes. Otherwise 0. */
int ingot_model_generates(const ingot_model* model);

/* What an output stands for that the ONNX model gives as strings or as maps. Each element of an
 * integer output is a position among the labels, and a float output has a column for each. */
typedef struct ingot_labels {
  const char* output;
  size_t count;
  const char* const* strings; /* One of these two is NULL. */
  const int64_t* integers;
} ingot_labels;

/* For each output that has labels. Past the last, an index gives NULL. */
const ingot_labels* ingot_model_labels(const ingot_model* model, size_t index);

/* Copies the bundle, with the weights that the model has, for ingot_model_load_memory. The file may
 * have been removed or renamed over since it was loaded, but not overwritten. */
size_t ingot_model_bundle_size(const ingot_model* model);
ingot_error* ingot_model_read_bundle(const ingot_model* model, void* buffer, size_t capacity);

/* Writes the target that `compile` chooses for this processor, such as "cpu:x86-64-v4+vnni". 64
 * bytes are enough. */
ingot_error* ingot_host_target(char* buffer, size_t capacity);

/* How many contexts of `threads` threads can run at once without competing for the device. It is at
 * least 1. `threads` is as for ingot_context_create. */
ingot_error* ingot_model_concurrency(const ingot_model* model, int threads, int* contexts);

/* ---- Running ---- */

/* One caller's threads, working memory and states. A call that overlaps another on the same context
 * is refused, so make one for each thread. */
typedef struct ingot_context ingot_context;

/* `threads` includes the caller's. 0 means INGOT_THREADS, or else as many as affinity and the
 * cgroup quota allow. */
ingot_error* ingot_context_create(const ingot_model* model, int threads, ingot_context** context);
void ingot_context_free(ingot_context* context);

/* Takes each input once, in any order, and reads it where it lies. `*outputs` is an array in the
 * model's order. It and its data are the context's, and hold until the next run; an output that is
 * just an input may point into that input. `outputs` may be NULL. An error does not spoil the
 * context. */
ingot_error* ingot_context_run(ingot_context* context, const ingot_tensor* inputs, size_t count,
                               const ingot_tensor** outputs);

/* Copies an output of the last run into the caller's buffer, unless that is too small. */
ingot_error* ingot_context_read_output(ingot_context* context, const char* name, void* buffer,
                                       size_t capacity);

/* Makes the next run start from fresh states, as the first did. */
ingot_error* ingot_context_reset_state(ingot_context* context);
/* Gives `context` a copy of the states of `source`, which is of the same model. Neither may be in
 * another call. */
ingot_error* ingot_context_copy_state(ingot_context* context, ingot_context* source);
/* Keeps the first `length` positions of each state, such as the tokens of a KV cache. It refuses a
 * model with a state that does not simply grow, since that one would remember the rest. */
ingot_error* ingot_context_truncate_state(ingot_context* context, int64_t length);

/* Makes random operators repeatable: their numbers then follow from the seed and the run's number,
 * which starts again from 0. Without a seed, those of nodes with no `seed` attribute are new in
 * every run. */
ingot_error* ingot_context_set_seed(ingot_context* context, uint64_t seed);
/* Sets the number of the next run, so that several contexts can share one series of random numbers.
 * Each run that succeeds adds 1. */
ingot_error* ingot_context_set_run_number(ingot_context* context, uint64_t number);

/* A long run calls this about ten times a second, on the caller's thread. Any result but 0 ends the
 * run with INGOT_DEADLINE, and leaves the states as they were. */
typedef int (*ingot_interrupt_callback)(void* data);
/* `callback` may be NULL. */
ingot_error* ingot_context_set_interrupt_callback(ingot_context* context,
                                                  ingot_interrupt_callback callback, void* data);

/* Each later run that takes longer than this ends with INGOT_DEADLINE, and leaves the states as
 * they were. A run looks at the clock before each launch, and several times a second within a long
 * one. The default is INFINITY. */
ingot_error* ingot_context_set_timeout(ingot_context* context, double seconds);

/* A flag that ends runs as a timeout does. Once requested it stays so, and so it also ends a run
 * that starts later. Any number of contexts may share one. */
typedef struct ingot_cancellation ingot_cancellation;

ingot_error* ingot_cancellation_create(ingot_cancellation** cancellation);
void ingot_cancellation_free(ingot_cancellation* cancellation);
/* Any thread may call these two, and so may a signal handler. */
void ingot_cancellation_request(ingot_cancellation* cancellation);
int ingot_cancellation_is_requested(const ingot_cancellation* cancellation);
/* For each later run. `cancellation` may be NULL. */
ingot_error* ingot_context_set_cancellation(ingot_context* context,
                                            const ingot_cancellation* cancellation);

/* ---- Generating ---- */

/* The engine for a generation bundle. A thread of its own serves all requests together, with
 * continuous batching over a paged KV cache. Any threads may share a generator and its requests. */
typedef struct ingot_generator ingot_generator;

/* Zero all of it, and set `size`. A zero asks for the default. */
typedef struct ingot_generator_options {
  size_t size; /* sizeof(ingot_generator_options) */
  int threads; /* As for ingot_context_create. */
  /* The KV cache's bytes, or a size such as "512M". By default it has room for two whole contexts,
   * within 1G to 8G, and takes at most half of the memory that is available. */
  const char* cache_memory;
  int64_t max_sequences; /* How many requests run at once. By default 32. */
  int64_t max_requests;  /* How many may run or wait. By default any number. */
  int64_t chunk_tokens;  /* The most tokens of prompts in one call of the model. By default 512. */
  int64_t speculation;   /* The most tokens to guess ahead from n-grams. By default none. */
} ingot_generator_options;

/* `options` may be NULL. A model that was loaded under a launcher is refused. */
ingot_error* ingot_generator_create(const ingot_model* model,
                                    const ingot_generator_options* options,
                                    ingot_generator** generator);
/* Cancels all requests, refuses later ones, and frees the thread and the KV cache. */
void ingot_generator_close(ingot_generator* generator);
/* Closes it first. */
void ingot_generator_free(ingot_generator* generator);

/* The most tokens in a prompt and its answer: the model's limit, or the KV cache's if that is less.
 */
int64_t ingot_generator_context(const ingot_generator* generator);
int64_t ingot_generator_vocabulary(const ingot_generator* generator);

/* Set `size`, and the library fills in the rest. */
typedef struct ingot_statistics {
  size_t size;     /* sizeof(ingot_statistics) */
  int64_t running; /* Requests, as the next is. */
  int64_t waiting;
  int64_t blocks;      /* Of the KV cache. */
  int64_t used_blocks; /* By running requests. The others may still hold prefixes. */
  /* The rest are totals since the generator was made. */
  int64_t prompt_tokens;
  int64_t cached_tokens; /* Those of the prompts that the KV cache had already. */
  int64_t generated_tokens;
  int64_t drafted_tokens; /* By speculation. */
  int64_t accepted_tokens;
  int64_t preemptions;
  int64_t calls; /* Of the model. */
} ingot_statistics;

/* It never waits for a call of the model. */
ingot_error* ingot_generator_statistics(ingot_generator* generator, ingot_statistics* statistics);

/* One prompt, and the tokens that were generated for it. */
typedef struct ingot_request ingot_request;

/* Zero all of it, and set `size`. A zero switches a setting off, so the default is greedy
 * generation up to an end token or the end of the context. */
typedef struct ingot_request_options {
  size_t size; /* sizeof(ingot_request_options) */
  int64_t max_tokens;
  double temperature; /* Divides the logits. */
  int64_t top_k;      /* Keeps the k likeliest tokens, and any that tie with them. */
  double top_p;       /* Then keeps the likeliest tokens that together have this probability. */
  /* The first is subtracted from the logit of a token that was generated before, and the second
   * once for each time that it was. */
  double presence_penalty;
  double frequency_penalty;
  /* Divides a positive logit and multiplies a negative one, for each token of the sequence. */
  double repetition_penalty;
  uint64_t seed;              /* A draw depends only on this and the token's position. */
  const int64_t* stop_tokens; /* They end the request, as the model's end tokens do. */
  size_t stop_token_count;
  int ignore_eos; /* 1 goes on past the model's end tokens. */
  uint64_t tag;   /* Any but 0 has ingot_generator_poll report the request. */
} ingot_request_options;

/* Copies the prompt and returns at once. `options` may be NULL. If `max_requests` are unfinished
 * already, there is no error, and `*request` is NULL. */
ingot_error* ingot_generator_submit(ingot_generator* generator, const int64_t* prompt, size_t count,
                                    const ingot_request_options* options, ingot_request** request);

/* Lets one thread follow many requests. It waits up to `seconds`, which may be INFINITY, until some
 * have got tokens or have finished since it last reported them, and writes their tags. Once the
 * generator is closed it does not wait. */
ingot_error* ingot_generator_poll(ingot_generator* generator, double seconds, uint64_t* tags,
                                  size_t capacity, size_t* count);

/* Waits up to `seconds` until the request has finished or has `tokens` unread ones, and sets
 * `*is_ready` to whether it has. `is_ready` may be NULL. */
ingot_error* ingot_request_wait(ingot_request* request, size_t tokens, double seconds,
                                int* is_ready);

enum {
  INGOT_FINISH_NONE = 0,
  INGOT_FINISH_STOP = 1,   /* Its last token is an end token or a stop token. */
  INGOT_FINISH_LENGTH = 2, /* It has reached `max_tokens` or the end of the context. */
  INGOT_FINISH_CANCELLED = 3
};

/* Takes up to `capacity` unread tokens, without waiting. `*finish` is INGOT_FINISH_NONE until the
 * last is taken. If the request has failed, as on logits that are NaN or a lost rank, the read
 * after its last token returns the error. */
ingot_error* ingot_request_read(ingot_request* request, int64_t* tokens, size_t capacity,
                                size_t* count, int* finish);
/* How much of the prompt the KV cache had already, as of the last read. */
int64_t ingot_request_cached_tokens(const ingot_request* request);

/* Finishes it at once, unless it has finished. The tokens so far can still be read. */
void ingot_request_cancel(ingot_request* request);
/* Cancels it first. */
void ingot_request_free(ingot_request* request);

/* ---- Training ---- */

/* A copy of the weights of a bundle compiled with --loss, and its optimiser's state. It serves one
 * call at a time, as a context does. */
typedef struct ingot_trainer ingot_trainer;

typedef struct ingot_metrics {
  int64_t samples;
  double loss;     /* The mean over the terms that count. */
  double accuracy; /* A fraction. NaN unless the loss is a classifier's and a label counts. */
} ingot_metrics;

ingot_error* ingot_trainer_create(const ingot_model* model, int threads, ingot_trainer** trainer);
void ingot_trainer_free(ingot_trainer* trainer);

/* Sets "learning_rate", "momentum", "weight_decay", "beta1", "beta2", "epsilon" or "clip_norm" for
 * the steps that follow. Defaults and ranges are those of `ingot train`. Setting
 * "separate_batches" to 1 has the effect of its flag --separate-batches. */
ingot_error* ingot_trainer_set(ingot_trainer* trainer, const char* name, double value);
/* Decides the numbers of dropout and other random operators. The default is 0. */
ingot_error* ingot_trainer_set_seed(ingot_trainer* trainer, uint64_t seed);
/* The class index that does not count. The default is -100. */
ingot_error* ingot_trainer_set_ignored_label(ingot_trainer* trainer, int64_t label);
/* As for a context, during an evaluation or a prediction. A step always runs to its end. The
 * callback may save the trainer. */
ingot_error* ingot_trainer_set_interrupt_callback(ingot_trainer* trainer,
                                                  ingot_interrupt_callback callback, void* data);

/* A batch is the model's inputs and "label", with the samples along axis 0. `metrics` may be NULL.
 *
 * A step updates the weights by the mean loss over its batch and those accumulated since the last
 * step. A wrong name, type, shape or label changes nothing. After any other error, such as a loss
 * that is not finite, the trainer is back at its last good step, with no batches accumulated. */
ingot_error* ingot_trainer_accumulate(ingot_trainer* trainer, const ingot_tensor* batch,
                                      size_t count);
ingot_error* ingot_trainer_step(ingot_trainer* trainer, const ingot_tensor* batch, size_t count,
                                ingot_metrics* metrics);
ingot_error* ingot_trainer_evaluate(ingot_trainer* trainer, const ingot_tensor* batch, size_t count,
                                    ingot_metrics* metrics);
/* As ingot_context_run, with the present weights. The outputs hold until the trainer's next use. */
ingot_error* ingot_trainer_predict(ingot_trainer* trainer, const ingot_tensor* inputs, size_t count,
                                   const ingot_tensor** outputs);
/* How many steps are done, a restored checkpoint's included. */
int64_t ingot_trainer_steps(const ingot_trainer* trainer);

/* `path` ends in .safetensors for the weights, or in .onnx for the trained model. */
ingot_error* ingot_trainer_save_weights(ingot_trainer* trainer, const char* path);
/* Adds a checkpoint to the directory, in which `keep` remain up to this step. One of the same step
 * is replaced once the new one is whole. A directory with a later step, or with the checkpoints of
 * another model or of a run from other starting weights, is refused. */
ingot_error* ingot_trainer_save_checkpoint(ingot_trainer* trainer, const char* directory,
                                           int64_t keep);
/* Takes the weights, the optimiser's state, the step and the seed from a checkpoint, or from the
 * newest in a directory. An error changes nothing. */
ingot_error* ingot_trainer_restore(ingot_trainer* trainer, const char* path);

/* ---- Several devices ---- */

/* A bundle for N devices runs as N processes, called ranks, and all functions above serve it.
 * Loading it starts the ranks as children, which end when the model, its contexts and its trainers
 * are freed, or when this process dies. Under a launcher such as torchrun, mpirun or srun it starts
 * only this process's rank. Each of the launcher's processes must then make the same calls in the
 * same order, with the same whole tensors, and each gets the whole outputs.
 *
 * What differs from one device:
 * - Calls on one model take turns, their tensors are copied, and `threads` is for each rank.
 * - A rank that is lost fails that call and all later ones with INGOT_DEADLINE. Load the model
 *   again, and restore a trainer from a checkpoint.
 * - A call that the ranks finish before an interruption reaches them succeeds.
 * - On GPUs a run is not interrupted, and a call that fails in a kernel ends the ranks.
 * - Neither a forked child nor an interrupt callback may use the model's contexts and trainers. */

/* Zero all of it, and set `size`. Each text is as for the command's flag of that name, and by
 * default its variable, such as INGOT_CONNECT_TIMEOUT. A bundle for one device ignores them. */
typedef struct ingot_job_options {
  size_t size;             /* sizeof(ingot_job_options) */
  const char* coordinator; /* "node0:29600" */
  const char* timeout;     /* "60s" */
  const char* connect_timeout;
  const char* collective_timeout;
  const char* token_file;
  const char* tls_ca;
  const char* tls_cert;
  const char* tls_key;
  /* Both are called with `data`, on the caller's thread, while the load waits for the ranks. A note
   * says which of them are missing. */
  ingot_interrupt_callback interrupt;
  void (*note)(const char* text, void* data);
  void* data;
} ingot_job_options;

/* As ingot_model_load and ingot_model_load_memory, which are these with a `job` of NULL. */
ingot_error* ingot_job_load(const char* path, const ingot_load_options* options,
                            const ingot_job_options* job, ingot_model** model);
ingot_error* ingot_job_load_memory(const void* data, size_t bytes,
                                   const ingot_load_options* options, const ingot_job_options* job,
                                   ingot_model** model);

int ingot_model_devices(const ingot_model* model);
/* The rank that a launcher has given this process, or else 0. */
int ingot_model_rank(const ingot_model* model);
/* The process of a rank that this model has started, or else 0. */
int ingot_model_process_id(const ingot_model* model, int rank);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif /* INGOT_H_ */
