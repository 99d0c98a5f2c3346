// The handles of a generator and of its requests.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>

#include "base/option.h"
#include "base/system/limits.h"
#include "base/text/units.h"
#include "runtime/api/boundary.h"
#include "runtime/api/model.h"
#include "runtime/api/options.h"
#include "runtime/generate/cache_size.h"
#include "runtime/generate/engine.h"

namespace ingot::api {

// The engine's thread does not exist in a forked child, and may have left a mutex locked there.
struct SharedEngine {
  std::shared_ptr<generate::Engine> engine;
  pid_t process = getpid();

  bool is_forked() const { return getpid() != process; }
  Result<generate::Engine*> Get() const {
    if (!is_forked()) return engine.get();
    return BadInput(
        "a generator and its requests serve only the process that made them; make another after "
        "the fork");
  }
};

}  // namespace ingot::api

struct ingot_generator : ingot::api::SharedEngine {};

struct ingot_request : ingot::api::SharedEngine {
  explicit ingot_request(const ingot_generator& generator) : SharedEngine(generator) {}

  std::shared_ptr<ingot::generate::Request> request;
  std::atomic<int64_t> cached_tokens = 0;
};

namespace ingot::api {
namespace {

using generate::Engine;
using generate::Finish;

static_assert(INGOT_FINISH_NONE == static_cast<int>(Finish::kNone) &&
              INGOT_FINISH_STOP == static_cast<int>(Finish::kStop) &&
              INGOT_FINISH_LENGTH == static_cast<int>(Finish::kLength) &&
              INGOT_FINISH_CANCELLED == static_cast<int>(Finish::kCancelled));

// Those of the release that brought each struct. They stay as they are when fields are added.
constexpr size_t kLeastGeneratorOptions = offsetof(ingot_generator_options, speculation) + 8;
constexpr size_t kLeastRequestOptions = offsetof(ingot_request_options, tag) + 8;
constexpr size_t kLeastStatistics = offsetof(ingot_statistics, calls) + 8;

Status CheckModel(const ingot_model& model) {
  if (!model.bundle->manifest().generation) {
    return BadInput(
        "the bundle does not generate text; compile the folder of a decoder that was exported with "
        "its KV cache");
  }
  if (model.remote != nullptr && model.remote->is_launched()) {
    return BadInput(
        "a generator cannot run under a launcher, whose processes would each form other batches; "
        "start one process, which then starts the ranks");
  }
  return {};
}

Result<generate::SchedulerOptions> ChooseOptions(const manifest::Generation& model,
                                                 const ingot_generator_options& given) {
  for (const auto& [name, count] : {std::pair("max_sequences", given.max_sequences),
                                    {"max_requests", given.max_requests},
                                    {"chunk_tokens", given.chunk_tokens},
                                    {"speculation", given.speculation}}) {
    if (count < 0 || count > INT32_MAX) return BadInput("{} cannot be {}", name, count);
  }
  generate::SchedulerOptions options = {.speculation = given.speculation};
  if (given.max_sequences > 0) options.max_sequences = given.max_sequences;
  if (given.chunk_tokens > 0) options.chunk_tokens = given.chunk_tokens;
  uint64_t bytes = 0;
  if (given.cache_memory != nullptr) {
    INGOT_ASSIGN_OR_RETURN(bytes, ParseSize(given.cache_memory, Option("cache-memory")));
  }
  INGOT_ASSIGN_OR_RETURN(options.blocks, generate::CountBlocks(model, bytes, options.max_sequences,
                                                               FindLimits().memory_available));
  return options;
}

Status Create(const ingot_model& model, const ingot_generator_options* given,
              ingot_generator*& result) {
  INGOT_ASSIGN_OR_RETURN(const auto options,
                         ReadOptions(given, "ingot_generator_options", kLeastGeneratorOptions));
  INGOT_RETURN_IF_ERROR(CheckModel(model));
  const manifest::Generation& generation = *model.bundle->manifest().generation;
  INGOT_ASSIGN_OR_RETURN(const auto scheduling, ChooseOptions(generation, options));
  INGOT_ASSIGN_OR_RETURN(auto session,
                         OpenSession(model, job::Session::Kind::kContext, options.threads));
  INGOT_ASSIGN_OR_RETURN(
      auto engine, Engine::Start(generation, std::move(session), scheduling, options.max_requests));
  result = new ingot_generator{{std::move(engine)}};
  return {};
}

generate::Sampling SamplingOf(const ingot_request_options& given) {
  return {.temperature = given.temperature,
          .top_k = given.top_k,
          .top_p = given.top_p != 0 ? given.top_p : 1,
          .presence_penalty = given.presence_penalty,
          .frequency_penalty = given.frequency_penalty,
          .repetition_penalty = given.repetition_penalty != 0 ? given.repetition_penalty : 1,
          .seed = given.seed};
}

Status Submit(const ingot_generator& generator, const int64_t* prompt, size_t count,
              const ingot_request_options* given, ingot_request*& result) {
  INGOT_ASSIGN_OR_RETURN(const auto options,
                         ReadOptions(given, "ingot_request_options", kLeastRequestOptions));
  if ((prompt == nullptr && count > 0) ||
      (options.stop_tokens == nullptr && options.stop_token_count > 0)) {
    return BadInput("the prompt or the stop tokens are a null pointer");
  }
  INGOT_ASSIGN_OR_RETURN(Engine* const engine, generator.Get());
  auto handle = std::make_unique<ingot_request>(generator);
  INGOT_ASSIGN_OR_RETURN(handle->request,
                         engine->Submit({prompt, count}, {.sampling = SamplingOf(options),
                                                          .max_tokens = options.max_tokens,
                                                          .stop_tokens = {options.stop_tokens,
                                                                          options.stop_token_count},
                                                          .ignore_eos = options.ignore_eos != 0,
                                                          .tag = options.tag}));
  result = handle->request != nullptr ? handle.release() : nullptr;
  return {};
}

Status GetStatistics(const ingot_generator& generator, ingot_statistics& result) {
  INGOT_RETURN_IF_ERROR(CheckSize(result.size, "ingot_statistics", kLeastStatistics));
  INGOT_ASSIGN_OR_RETURN(Engine* const engine, generator.Get());
  const generate::Statistics now = engine->queue().statistics();
  const ingot_statistics known = {.size = result.size,
                                  .running = now.running,
                                  .waiting = now.waiting,
                                  .blocks = now.blocks,
                                  .used_blocks = now.used_blocks,
                                  .prompt_tokens = now.prompt_tokens,
                                  .cached_tokens = now.cached_tokens,
                                  .generated_tokens = now.generated_tokens,
                                  .drafted_tokens = now.drafted_tokens,
                                  .accepted_tokens = now.accepted_tokens,
                                  .preemptions = now.preemptions,
                                  .calls = now.calls};
  std::memset(&result, 0, known.size);
  std::memcpy(&result, &known, std::min(known.size, sizeof(known)));
  return {};
}

Result<Seconds> Timeout(double seconds) {
  if (seconds >= 0) return Seconds(seconds);
  return BadInput("a timeout is a number of seconds from 0 up, not {}", seconds);
}

}  // namespace
}  // namespace ingot::api

using ingot::Status;
using ingot::api::Guarded;
using ingot::generate::Engine;

ingot_error* ingot_generator_create(const ingot_model* model,
                                    const ingot_generator_options* options,
                                    ingot_generator** generator) {
  return Guarded(__func__, {{"model", model}, {"generator", generator}},
                 [&] { return ingot::api::Create(*model, options, *generator); });
}

void ingot_generator_close(ingot_generator* generator) {
  if (generator == nullptr || generator->is_forked()) return;
  const ingot::api::ForkGuard guard;
  generator->engine->Close();
}

void ingot_generator_free(ingot_generator* generator) {
  if (generator == nullptr || generator->is_forked()) return;
  ingot_generator_close(generator);
  delete generator;
}

int64_t ingot_generator_context(const ingot_generator* generator) {
  return generator != nullptr ? generator->engine->context() : 0;
}

int64_t ingot_generator_vocabulary(const ingot_generator* generator) {
  return generator != nullptr ? generator->engine->vocabulary() : 0;
}

ingot_error* ingot_generator_statistics(ingot_generator* generator, ingot_statistics* statistics) {
  return Guarded(__func__, {{"generator", generator}, {"statistics", statistics}},
                 [&] { return ingot::api::GetStatistics(*generator, *statistics); });
}

ingot_error* ingot_generator_submit(ingot_generator* generator, const int64_t* prompt, size_t count,
                                    const ingot_request_options* options, ingot_request** request) {
  return Guarded(__func__, {{"generator", generator}, {"request", request}},
                 [&] { return ingot::api::Submit(*generator, prompt, count, options, *request); });
}

ingot_error* ingot_generator_poll(ingot_generator* generator, double seconds, uint64_t* tags,
                                  size_t capacity, size_t* count) {
  return Guarded(__func__, {{"generator", generator}, {"tags", tags}, {"count", count}}, [&] {
    INGOT_ASSIGN_OR_RETURN(Engine* const engine, generator->Get());
    INGOT_ASSIGN_OR_RETURN(const auto timeout, ingot::api::Timeout(seconds));
    *count = engine->queue().Poll({tags, capacity}, timeout);
    return Status();
  });
}

ingot_error* ingot_request_wait(ingot_request* request, size_t tokens, double seconds,
                                int* is_ready) {
  return Guarded(__func__, {{"request", request}}, [&] {
    INGOT_ASSIGN_OR_RETURN(Engine* const engine, request->Get());
    INGOT_ASSIGN_OR_RETURN(const auto timeout, ingot::api::Timeout(seconds));
    const auto count = static_cast<int64_t>(std::min<size_t>(tokens, INT64_MAX));
    const bool has_come = engine->queue().Wait(*request->request, count, timeout);
    if (is_ready != nullptr) *is_ready = has_come ? 1 : 0;
    return Status();
  });
}

ingot_error* ingot_request_read(ingot_request* request, int64_t* tokens, size_t capacity,
                                size_t* count, int* finish) {
  return Guarded(
      __func__, {{"request", request}, {"tokens", tokens}, {"count", count}, {"finish", finish}},
      [&] {
        INGOT_ASSIGN_OR_RETURN(Engine* const engine, request->Get());
        INGOT_ASSIGN_OR_RETURN(const auto progress,
                               engine->queue().Read(*request->request, {tokens, capacity}));
        request->cached_tokens = progress.cached_tokens;
        *count = progress.tokens;
        *finish = static_cast<int>(progress.finish);
        return Status();
      });
}

int64_t ingot_request_cached_tokens(const ingot_request* request) {
  return request != nullptr ? request->cached_tokens.load() : 0;
}

void ingot_request_cancel(ingot_request* request) {
  if (request == nullptr || request->is_forked()) return;
  request->engine->queue().Cancel(*request->request);
}

void ingot_request_free(ingot_request* request) {
  if (request == nullptr || request->is_forked()) return;
  request->engine->queue().Drop(*request->request);
  delete request;
}
