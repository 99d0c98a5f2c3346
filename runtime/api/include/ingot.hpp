// ingot.h for C++17: handles that free themselves, and errors as exceptions. That header has the
// rules of each call.

#ifndef INGOT_HPP_
#define INGOT_HPP_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ingot.h"

namespace ingot {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

// Throws what a function of ingot.h has returned, if anything.
inline void Check(ingot_error* error) {
  const Owned<ingot_error> owned(error, ingot_error_free);
  if (error != nullptr) throw Error(ingot_error_code(error), ingot_error_message(error));
}

template <typename Element>
inline constexpr ingot_type kTypeOf = 0;
// clang-format off
template <> inline constexpr ingot_type kTypeOf<float> = INGOT_F32;
template <> inline constexpr ingot_type kTypeOf<double> = INGOT_F64;
template <> inline constexpr ingot_type kTypeOf<bool> = INGOT_BOOL;
template <> inline constexpr ingot_type kTypeOf<int8_t> = INGOT_I8;
template <> inline constexpr ingot_type kTypeOf<int16_t> = INGOT_I16;
template <> inline constexpr ingot_type kTypeOf<int32_t> = INGOT_I32;
template <> inline constexpr ingot_type kTypeOf<int64_t> = INGOT_I64;
template <> inline constexpr ingot_type kTypeOf<uint8_t> = INGOT_U8;
template <> inline constexpr ingot_type kTypeOf<uint16_t> = INGOT_U16;
template <> inline constexpr ingot_type kTypeOf<uint32_t> = INGOT_U32;
template <> inline constexpr ingot_type kTypeOf<uint64_t> = INGOT_U64;
// clang-format on

using Tensors = std::vector<ingot_tensor>;

// A view of two containers, such as vectors or arrays, which must outlive it.
template <typename Shape, typename Elements>
ingot_tensor View(const char* name, const Shape& shape, const Elements& elements) {
  using Element = typename Elements::value_type;
  static_assert(kTypeOf<Element> != 0, "for this type, fill in an ingot_tensor");
  return {name,         kTypeOf<Element>, static_cast<int32_t>(shape.size()),
          shape.data(), elements.data(),  elements.size() * sizeof(Element)};
}

// The elements of an output. It throws if they are of another type.
template <typename Element>
const Element* Data(const ingot_tensor& tensor) {
  static_assert(kTypeOf<Element> != 0, "for this type, cast the tensor's data");
  if (tensor.type == kTypeOf<Element>) return static_cast<const Element*>(tensor.data);
  throw Error(INGOT_BAD_INPUT, std::string("'") + tensor.name + "' does not hold " +
                                   ingot_type_name(kTypeOf<Element>));
}

struct LoadOptions {
  const char* device = nullptr;
  const char* weights = nullptr;
  const ingot_job_options* job = nullptr;
};

class Model {
 public:
  explicit Model(const std::string& path, const LoadOptions& options = {}) {
    const ingot_load_options plain = {sizeof(plain), options.device, options.weights};
    ingot_model* model = nullptr;
    Check(ingot_job_load(path.c_str(), &plain, options.job, &model));
    handle_.reset(model);
  }

  Model(const void* data, size_t bytes, const LoadOptions& options = {}) {
    const ingot_load_options plain = {sizeof(plain), options.device, options.weights};
    ingot_model* model = nullptr;
    Check(ingot_job_load_memory(data, bytes, &plain, options.job, &model));
    handle_.reset(model);
  }

  const ingot_model* get() const { return handle_.get(); }
  std::vector<const ingot_port*> inputs() const { return List(ingot_model_input); }
  std::vector<const ingot_port*> outputs() const { return List(ingot_model_output); }
  std::vector<const ingot_port*> states() const { return List(ingot_model_state); }
  std::vector<const char*> notes() const { return List(ingot_model_note); }
  const char* target() const { return ingot_model_target(get()); }
  int devices() const { return ingot_model_devices(get()); }
  int rank() const { return ingot_model_rank(get()); }
  int process_id(int rank) const { return ingot_model_process_id(get(), rank); }
  bool generates() const { return ingot_model_generates(get()) != 0; }
  bool has_independent_samples() const { return ingot_model_has_independent_samples(get()) != 0; }
  std::map<std::string, std::string> metadata() const { return ByKey(ingot_model_metadata); }
  std::map<std::string, std::string> files() const { return ByKey(ingot_model_file); }
  std::vector<const ingot_labels*> labels() const { return List(ingot_model_labels); }

  int Concurrency(int threads = 0) const {
    int contexts = 0;
    Check(ingot_model_concurrency(get(), threads, &contexts));
    return contexts;
  }

 private:
  template <typename Item>
  std::vector<Item> List(Item (*at)(const ingot_model*, size_t)) const {
    std::vector<Item> items;
    while (const Item item = at(get(), items.size())) items.push_back(item);
    return items;
  }

  std::map<std::string, std::string> ByKey(const ingot_property* (*at)(const ingot_model*,
                                                                       size_t)) const {
    std::map<std::string, std::string> values;
    for (const ingot_property* each : List(at)) {
      values[each->key].assign(each->value, each->value_bytes);
    }
    return values;
  }

  Owned<ingot_model> handle_{nullptr, ingot_model_free};
};

// Any thread may request it, which ends the runs of the contexts that have it.
class Cancellation {
 public:
  Cancellation() {
    ingot_cancellation* cancellation = nullptr;
    Check(ingot_cancellation_create(&cancellation));
    handle_.reset(cancellation);
  }

  ingot_cancellation* get() const { return handle_.get(); }
  bool is_requested() const { return ingot_cancellation_is_requested(get()) != 0; }
  void Request() { ingot_cancellation_request(get()); }

 private:
  Owned<ingot_cancellation> handle_{nullptr, ingot_cancellation_free};
};

class Context {
 public:
  explicit Context(const Model& model, int threads = 0)
      : output_count_(ingot_model_output_count(model.get())) {
    ingot_context* context = nullptr;
    Check(ingot_context_create(model.get(), threads, &context));
    handle_.reset(context);
  }

  ingot_context* get() const { return handle_.get(); }

  // The views hold until the next run.
  Tensors Run(const Tensors& inputs) {
    const ingot_tensor* outputs = nullptr;
    Check(ingot_context_run(get(), inputs.data(), inputs.size(), &outputs));
    return Tensors(outputs, outputs + output_count_);
  }

  void ResetState() { Check(ingot_context_reset_state(get())); }
  void CopyState(Context& source) { Check(ingot_context_copy_state(get(), source.get())); }
  void TruncateState(int64_t length) { Check(ingot_context_truncate_state(get(), length)); }
  void SetSeed(uint64_t seed) { Check(ingot_context_set_seed(get(), seed)); }
  void SetRunNumber(uint64_t number) { Check(ingot_context_set_run_number(get(), number)); }
  void SetTimeout(double seconds) { Check(ingot_context_set_timeout(get(), seconds)); }
  void SetCancellation(const Cancellation* cancellation) {
    Check(ingot_context_set_cancellation(get(),
                                         cancellation != nullptr ? cancellation->get() : nullptr));
  }
  void SetInterruptCallback(ingot_interrupt_callback callback, void* data) {
    Check(ingot_context_set_interrupt_callback(get(), callback, data));
  }

 private:
  size_t output_count_;
  Owned<ingot_context> handle_{nullptr, ingot_context_free};
};

using Tokens = std::vector<int64_t>;

// Destroying it cancels it.
class Request {
 public:
  explicit Request(ingot_request* request) : handle_(request, ingot_request_free) {}

  ingot_request* get() const { return handle_.get(); }
  int64_t cached_tokens() const { return ingot_request_cached_tokens(get()); }
  // One of INGOT_FINISH_*, as of the last read.
  int finish() const { return finish_; }

  bool Wait(size_t tokens = 1, double seconds = INFINITY) {
    int is_ready = 0;
    Check(ingot_request_wait(get(), tokens, seconds, &is_ready));
    return is_ready != 0;
  }

  // Takes unread tokens, without waiting.
  Tokens Read(size_t most = 256) {
    Tokens tokens(most);
    Check(ingot_request_read(get(), tokens.data(), tokens.size(), &most, &finish_));
    tokens.resize(most);
    return tokens;
  }

  void Cancel() { ingot_request_cancel(get()); }

 private:
  Owned<ingot_request> handle_;
  int finish_ = INGOT_FINISH_NONE;
};

// It sets the `size` of the options that it takes.
class Generator {
 public:
  explicit Generator(const Model& model, ingot_generator_options options = {}) {
    options.size = sizeof(options);
    ingot_generator* generator = nullptr;
    Check(ingot_generator_create(model.get(), &options, &generator));
    handle_.reset(generator);
  }

  ingot_generator* get() const { return handle_.get(); }
  int64_t context() const { return ingot_generator_context(get()); }
  int64_t vocabulary() const { return ingot_generator_vocabulary(get()); }

  ingot_statistics statistics() const {
    ingot_statistics statistics = {};
    statistics.size = sizeof(statistics);
    Check(ingot_generator_statistics(get(), &statistics));
    return statistics;
  }

  // Gives nothing if `max_requests` are unfinished already.
  std::optional<Request> Submit(const Tokens& prompt, ingot_request_options options = {}) {
    options.size = sizeof(options);
    ingot_request* request = nullptr;
    Check(ingot_generator_submit(get(), prompt.data(), prompt.size(), &options, &request));
    return request != nullptr ? std::optional<Request>(request) : std::nullopt;
  }

  std::vector<uint64_t> Poll(double seconds = INFINITY, size_t most = 256) {
    std::vector<uint64_t> tags(most);
    Check(ingot_generator_poll(get(), seconds, tags.data(), tags.size(), &most));
    tags.resize(most);
    return tags;
  }

  void Close() { ingot_generator_close(get()); }

 private:
  Owned<ingot_generator> handle_{nullptr, ingot_generator_free};
};

class Trainer {
 public:
  explicit Trainer(const Model& model, int threads = 0)
      : output_count_(ingot_model_output_count(model.get())) {
    ingot_trainer* trainer = nullptr;
    Check(ingot_trainer_create(model.get(), threads, &trainer));
    handle_.reset(trainer);
  }

  ingot_trainer* get() const { return handle_.get(); }
  int64_t steps() const { return ingot_trainer_steps(get()); }

  void Set(const std::string& name, double value) {
    Check(ingot_trainer_set(get(), name.c_str(), value));
  }
  void SetSeed(uint64_t seed) { Check(ingot_trainer_set_seed(get(), seed)); }
  void SetIgnoredLabel(int64_t label) { Check(ingot_trainer_set_ignored_label(get(), label)); }
  void SetInterruptCallback(ingot_interrupt_callback callback, void* data) {
    Check(ingot_trainer_set_interrupt_callback(get(), callback, data));
  }

  void Accumulate(const Tensors& batch) {
    Check(ingot_trainer_accumulate(get(), batch.data(), batch.size()));
  }

  ingot_metrics Step(const Tensors& batch) {
    ingot_metrics metrics{};
    Check(ingot_trainer_step(get(), batch.data(), batch.size(), &metrics));
    return metrics;
  }

  ingot_metrics Evaluate(const Tensors& batch) {
    ingot_metrics metrics{};
    Check(ingot_trainer_evaluate(get(), batch.data(), batch.size(), &metrics));
    return metrics;
  }

  // The views hold until the trainer's next use.
  Tensors Predict(const Tensors& inputs) {
    const ingot_tensor* outputs = nullptr;
    Check(ingot_trainer_predict(get(), inputs.data(), inputs.size(), &outputs));
    return Tensors(outputs, outputs + output_count_);
  }

  void SaveWeights(const std::string& path) {
    Check(ingot_trainer_save_weights(get(), path.c_str()));
  }
  void SaveCheckpoint(const std::string& directory, int64_t keep = 3) {
    Check(ingot_trainer_save_checkpoint(get(), directory.c_str(), keep));
  }
  void Restore(const std::string& path) { Check(ingot_trainer_restore(get(), path.c_str())); }

 private:
  size_t output_count_;
  Owned<ingot_trainer> handle_{nullptr, ingot_trainer_free};
};

}  // namespace v1
}  // namespace ingot

#endif  // INGOT_HPP_
